from rankone_client.cli import main

main(prog_name="rankone")
