from rankone_server.cli import main

main(prog_name="rankone-server")
