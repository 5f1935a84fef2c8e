"""The floor for a unary call: a bare server that answers any `InferGrid` with the same bytes.

It reads the reply from its input, prints its port, and exits when its input closes. It runs on
grpcio's asyncio server and uvloop, as Rankone does, and parses nothing.
"""

import asyncio
import sys

import grpc
import uvloop


async def serve(reply: bytes) -> None:
    async def answer(request: bytes, context: object) -> bytes:
        return reply

    methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
        "InferGrid": grpc.unary_unary_rpc_method_handler(answer)
    }
    server = grpc.aio.server()
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler("rankone.v1.InferenceService", methods)]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await server.stop(None)


if __name__ == "__main__":
    uvloop.run(serve(bytes.fromhex(input())))
