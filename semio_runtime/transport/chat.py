"""One request to an OpenAI-compatible chat endpoint."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from semio_runtime.governance.scrubbing import scrub, spellings
from semio_runtime.model.base import Json
from semio_runtime.model.errors import SetupError
from semio_runtime.model.settings import Endpoint
from semio_runtime.transport.messages import Answer, Message, fits_header
from semio_runtime.transport.wire import Break, Wire

_MAX_ANSWER_MB = 1


def complete(endpoint: Endpoint, token: str, messages: list[dict[str, str]], schema: Json) -> str:
    """The model's reply, which the endpoint is asked to keep within the JSON Schema."""
    if not fits_header(token):
        raise SetupError("The model's token holds a line break or text beyond ASCII.")
    body = {
        "model": endpoint.model,
        "messages": messages,
        "response_format": {"type": "json_schema", "json_schema": {"name": "job", "schema": schema}},
        **endpoint.options,
    }
    # A thread of its own, since the caller's may already be running an event loop.
    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(asyncio.run, _post(endpoint, token, body)).result()
    if isinstance(answer, Break):
        raise SetupError(f"The model's endpoint could not be used: {answer.cause}.")
    match answer.body:
        case {"choices": [{"message": {"content": str() | None as content}}, *_]} if answer.status == 200:
            return content or ""
        case {"error": {"message": str(said)} | str(said)}:
            cause = scrub(said, spellings(token))[:500]
        case _:
            cause = "this is no chat completion. The address usually ends in /v1"
    raise SetupError(f"The model's endpoint answered {answer.status}: {cause.rstrip('.')}.")


async def _post(endpoint: Endpoint, token: str, body: Json) -> Answer | Break:
    url = f"{endpoint.base_url.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
    content, media_type = Message("POST", url, body=body).content()
    headers = {"content-type": str(media_type)} | ({"authorization": f"Bearer {token}"} if token else {})
    wire = Wire(url, endpoint.timeout_s, _MAX_ANSWER_MB)
    try:
        return await wire.exchange("POST", url, headers, content)
    finally:
        await wire.aclose()
