"""A chat's turn: a message starts a task, or else answers the question that a task of that chat has put.

The chat is known by its `thread_id`. Without one, it is known by its history: that starts with the messages that the
task was given, and has the question just before the user's last message.
"""

import hashlib
from dataclasses import dataclass

from sqlalchemy import Connection

from covey_core.api.inputs import Answer
from covey_core.api.submissions import TaskOptions
from covey_core.errors import BadRequest
from covey_core.questions import as_text, prompt
from covey_core.storable import to_json
from covey_core.tasks import Request, Task
from covey_router.caller import Caller
from covey_router.service import Service
from covey_router.tasks import answers
from covey_router.tasks import service as tasks
from covey_router.tasks.intake import TaskSubmission
from covey_store.tasks import private, queries, questions
from covey_store.tasks.inputs import InputRequest

_TURNS_BACK = 200
"""How many of the user's messages ago a task that still asks may have started."""


@dataclass(frozen=True)
class Turn:
    task: Task
    after: int = 0
    """The last of the task's events that belongs to an earlier turn."""
    refusal: str | None = None
    """Why the message was not taken as the answer. The reply is then this, and the question again."""


async def begin(service: Service, caller: Caller, submission: TaskSubmission, idempotency_key: str | None) -> Turn:
    """Answer the chat's open question with this message, or if there is none, submit it as a task."""
    store, owner = service.store, caller.owner
    key = None if idempotency_key is None else tasks.unquoted_key(idempotency_key)
    answer_key = key or _key_of_history(submission)
    question = await _open_question(service, owner, submission)
    answered = await store.aread(questions.answered_under, owner, answer_key) if answer_key else []
    # Another chat may read just the same. Its question is then one of a task that this message has not answered.
    is_other_chat = question and not key and all(each.root_id != question.root_id for each in answered)
    if answered and not is_other_chat:
        root_id = question.root_id if question and not key else answered[-1].root_id
        _, seq = await store.aread(queries.state_and_seq, owner, root_id)
        return Turn(await tasks.get(service, owner, root_id), seq)
    if question:
        submitted = await store.aread(queries.find_by_idempotency_key, owner, key) if key else None
        if submitted is None:
            return await _answer(service, question, submission, answer_key)
    return Turn(await tasks.submit(service, caller, submission, idempotency_key=idempotency_key))


def _key_of_history(submission: TaskSubmission) -> str | None:
    """What a message is known by if it is sent again, as an SDK does after a timeout. It must follow a reply."""
    request, options = submission.request, submission.options
    if [message.role for message in request.messages if message.role != "system"][-2:] != ["assistant", "user"]:
        return None
    turns = [(message.role, message.content) for message in request.messages if message.role != "system"]
    chat = options.thread_id or [(options.metadata or {}).get("user"), options.private, request.context]
    return "history:" + hashlib.sha256(to_json([chat, options.specialist, turns]).encode()).hexdigest()


async def _answer(service: Service, question: InputRequest, submission: TaskSubmission, key: str | None) -> Turn:
    owner, task_id, request = question.owner, question.root_id, submission.request
    _, seq = await service.store.aread(queries.state_and_seq, owner, task_id)
    refusal = "An answer cannot have a photo."
    if not request.images:
        given = Answer(text=request.text, input_id=question.id, private=submission.options.private)
        try:
            return Turn(await answers.answer(service, owner, task_id, given, idempotency_key=key), seq)
        except BadRequest as error:
            refusal = error.message
    task = await tasks.get(service, owner, task_id)
    return Turn(task.model_copy(update={"waiting_for": question.wait}), seq, refusal)


async def _open_question(service: Service, owner: str, submission: TaskSubmission) -> InputRequest | None:
    roles = [message.role for message in submission.request.messages if message.role != "system"]
    thread_id = submission.options.thread_id
    if thread_id and roles[-1:] == ["user"]:
        found = await service.store.aread(questions.open_in_thread, owner, thread_id)
        return found[0] if found else None
    if roles[-2:] == ["assistant", "user"]:
        return await service.store.aread(_find_by_history, owner, submission)
    return None


def _find_by_history(connection: Connection, owner: str, submission: TaskSubmission) -> InputRequest | None:
    """Of several chats that read alike, one with the same `context` is meant, and then the latest to be asked."""
    request = submission.request
    said = _said_by_user(request)[:-1]
    last_reply = next(message.content for message in reversed(request.messages) if message.role == "assistant")
    matches = []
    for question in questions.open_after(connection, owner, said[-_TURNS_BACK:]):
        if not _ends_with_question(last_reply, question):
            continue
        first = queries.get_request(connection, question.root_id)
        opening = _said_by_user(first)
        if said[: len(opening)] == opening and _is_same_person(connection, question, submission.options):
            matches.append((first.context == request.context, question))
    return max(reversed(matches), key=lambda match: match[0])[1] if matches else None


def _is_same_person(connection: Connection, question: InputRequest, options: TaskOptions) -> bool:
    """The people behind one key are told apart by `user`, and by their `private` values."""
    task = queries.get_task(connection, question.owner, question.root_id)
    if task.metadata.get("user") != (options.metadata or {}).get("user"):
        return False
    return (private.of_task(connection, task.id) or {}) == (options.private or {})


def _said_by_user(request: Request) -> list[str]:
    return [message.content for message in request.messages if message.role == "user"]


def _ends_with_question(reply: str, question: InputRequest) -> bool:
    """A streamed reply may have the model's words before the question, and a client may have reflowed it."""
    forms = (prompt(question.wait), as_text(question.wait.question))
    return "".join(reply.split()).endswith(tuple("".join(form.split()) for form in forms))
