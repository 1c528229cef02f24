"""One attempt at one model call. Retries, fallbacks, limits and the journal are the worker's."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from time import monotonic

from covey_agents.models.clients import Client, client_for
from covey_agents.models.facts import price, sees_photos
from covey_agents.models.failures import classify, refusal_in
from covey_agents.models.parameters import OTHER_CAP_FIELD, refused_parameter, smaller_cap, wanted_parameters
from covey_agents.models.providers import Target, find_target
from covey_agents.models.text_calls import broken_call
from covey_agents.models.thoughts import unopened_thoughts_end
from covey_agents.models.transport import Completion, Outgoing
from covey_core.messages import ModelReply, ModelRequest

log = logging.getLogger(__name__)


def call_model(
    model: str,
    request: ModelRequest,
    *,
    timeout: float,
    photo: Callable[[str], bytes],
    on_text: Callable[[str], None] | None = None,
) -> ModelReply:
    """Ask `model` once, within `timeout` seconds, or raise `ModelError`.

    `photo` gives the bytes of a photo's reference. With `on_text` the answer is streamed to it, and whatever it
    raises ends the call and passes through.
    """
    deadline = monotonic() + timeout
    target = find_target(model)
    client = client_for(target)
    from covey_agents.models.conversation import join_turns, photo_parts, show_tool_images
    from covey_agents.models.streaming import AnswerStream

    warnings: list[str] = []
    photos = {}
    messages = request.messages
    if any(message.images for message in messages):
        if sees_photos(target):
            messages = show_tool_images(messages)
            photos = photo_parts(messages, photo, warnings)
        elif not request.tools or any(message.images for message in messages if message.role == "tool"):
            warnings.append(f'{model} was shown no photo. If it can see, set vision = true under [models."{model}"].')
    wanted = wanted_parameters(target, request, on_text is not None)
    outgoing = Outgoing(join_turns(messages), photos, request.tools, wanted, on_text is not None, deadline)

    stream = AnswerStream(request, starts_in_thought=client.starts_in_thought) if on_text else None
    with closing(_attempt(client, target, request, outgoing, timeout)) as pieces:
        while isinstance(piece := next(pieces), str):
            if on_text and stream and (text := stream.add(piece)):
                on_text(text)
    if on_text and stream and (text := stream.rest(piece)):
        on_text(text)
    dropped = [name for name in ("temperature", "reasoning_effort") if name in wanted and name in client.refused]
    piece.warnings += [f"{model} refused the {name} setting, so it was left out." for name in dropped]
    piece.warnings += warnings
    return piece


def warm(model: str) -> None:
    """Do the slow imports now, so that no task waits for them. Sends nothing; raises `ModelError` on a bad set-up."""
    client_for(find_target(model))
    price(model, 0, 0)


def _attempt(
    client: Client, target: Target, request: ModelRequest, outgoing: Outgoing, timeout: float
) -> Generator[str | ModelReply]:
    """Yields streamed text and then the reply. As a generator, it never takes the listener's errors for the model's."""
    from covey_agents.models.reading import read_reply

    try:
        for piece in _exchange(client, target, outgoing):
            if isinstance(piece, str):
                yield piece
            else:
                completion = piece
        reply = read_reply(completion, target, request)
    except Exception as error:
        raise classify(error, target, timeout) from None
    if completion.text and reply.finish == "stop":
        client.starts_in_thought = unopened_thoughts_end(completion.text) > 0
    yield reply


def _exchange(client: Client, target: Target, outgoing: Outgoing) -> Iterator[str | Completion]:
    """Send the request, and send it again with a change for as long as the server objects to a parameter."""
    wanted = dict(outgoing.parameters)
    cap_field = target.output_cap_field
    while True:
        sent = {name: value for name, value in wanted.items() if name not in client.refused}
        droppable = list(sent)  # Each can be dropped once, so this ends.
        if cap_field in wanted and cap_field not in sent:  # The cap is renamed, never dropped.
            sent[OTHER_CAP_FIELD[cap_field]] = wanted[cap_field]
        has_begun = False
        try:
            for piece in client.transport.exchange(replace(outgoing, parameters=sent)):
                has_begun = True
                yield piece
            return
        except Exception as error:
            refusal = refusal_in(error)
            if refusal and refusal.failed_call and outgoing.tools:
                yield Completion(calls=[broken_call(refusal.failed_call)])
                return
            if has_begun:  # Its text would be streamed twice.
                raise
            if name := refused_parameter(error, droppable):
                _note_refused(client, target, name)
            elif cap := smaller_cap(error, wanted.get(cap_field)):
                wanted[cap_field] = cap
            else:
                raise


def _note_refused(client: Client, target: Target, name: str) -> None:
    if name not in client.refused:
        client.refused.add(name)
        log.warning("%s refused the parameter %s, and is no longer sent it.", target.model, name)
