"""The image agent: every photo of a request gets the classifier's answer, on either engine."""

import re

from covey_agents.agent import Agent, ToolUse
from covey_agents.specialists.birds.image.answer import Finding, as_result, describe, describe_classifier
from covey_agents.specialists.birds.image.classifier import get_classifier
from covey_agents.specialists.birds.image.local import names_in
from covey_agents.specialists.birds.image.network import NEEDS_VISION, has_vision
from covey_agents.specialists.birds.image.settings import ImageSettings
from covey_agents.specialists.birds.image.tools import classify_from_base64, classify_from_url, is_link
from covey_core.context import RunContext
from covey_core.errors import BadRequest, TaskFailure, ToolError
from covey_core.messages import Message
from covey_core.tasks import Request, Result

# Brackets belong to an address only in pairs, as in Wikimedia's "Robin_(male).jpg".
_URL = re.compile(r"https?://(?:[^\s<>\"“”()\[\]]|\([^\s()]*\))+", re.IGNORECASE)


class ImageAgent(Agent):
    def refusal(self, request: Request) -> str | None:
        if not has_vision():
            return NEEDS_VISION
        try:
            names_in(request.context.get("species"))
        except BadRequest as error:
            return error.message
        return None

    def prepare(self) -> list[str]:
        return list(get_classifier(ImageSettings.load()).warnings) if has_vision() else [NEEDS_VISION]

    def direct(self, ctx: RunContext) -> Result:
        photos = self._photos_in(ctx.request.question) or self._earlier_photos(ctx)
        if not photos:
            raise TaskFailure(
                "There is no photo to identify. Attach one (`covey ask --image FILE`, or `images` in the request), "
                "or give a link to one.",
                code="no_photo",
            )
        findings = _classify_all(ctx, photos, {})
        return as_result(findings, f"{describe(findings)}\n\n{describe_classifier(findings)}")

    def converse(self, ctx: RunContext) -> Result:
        """A photo that is linked in the text is attached too, so that a model that can see is shown it."""
        from covey_agents.loop import run_loop
        from covey_agents.prompt import question_of

        question, *after = question_of(ctx.request)
        question = question.model_copy(update={"images": self._photos_in(ctx.request.question, any_link=False)})
        return self.compose(ctx, *run_loop(ctx, self.definition, [*ctx.history(), question, *after]))

    def compose(self, ctx: RunContext, text: str, uses: list[ToolUse]) -> Result:
        """A model may skip a photo or leave the bird unnamed. The classifier's own answer then follows its text."""
        tools = (classify_from_url.name, classify_from_base64.name)
        known = {use.result["photo"]: use.result for use in uses if use.name in tools}
        photos = list(dict.fromkeys([*self._photos_in(ctx.request.question, any_link=not known), *known]))
        if not photos:
            return Result(text=text)
        findings = _classify_all(ctx, photos, known)
        parts = [text.strip()]
        if not all(finding["photo"] in known and _is_told(finding, text) for finding in findings):
            parts.append(describe(findings))
        return as_result(findings, "\n\n".join(filter(None, [*parts, describe_classifier(findings)])))

    def _photos_in(self, message: Message, any_link: bool = True) -> list[str]:
        """Its attachments and image links. Where it has neither, any link: many a photo's address has no suffix."""
        links = [link.rstrip(".,;:!?'’*`") for link in _URL.findall(message.content)]
        patterns = self.definition.rules.patterns
        images = [link for link in links if any(re.search(pattern, link, re.IGNORECASE) for pattern in patterns)]
        return list(dict.fromkeys([*message.images, *images] or (links if any_link else [])))

    def _earlier_photos(self, ctx: RunContext) -> list[str]:
        asked = (message for message in reversed(ctx.history()) if message.role == "user")
        return next(filter(None, (self._photos_in(message, any_link=False) for message in asked)), [])


def _classify_all(ctx: RunContext, photos: list[str], known: dict[str, Finding]) -> list[Finding]:
    """A photo that cannot be read fails alone, unless it leaves nothing to answer."""
    findings = [known.get(photo) or _classify(ctx, photo) for photo in photos]
    if all("error" in finding for finding in findings):
        messages = dict.fromkeys(finding["error"]["message"] for finding in findings)
        raise TaskFailure(" ".join(messages), code=findings[0]["error"]["code"])
    return findings


def _classify(ctx: RunContext, photo: str) -> Finding:
    try:
        if is_link(photo):
            return dict(ctx.tool(classify_from_url.name, url=photo))
        return dict(ctx.tool(classify_from_base64.name, attachment=photo))
    except ToolError as error:
        return {"photo": photo, "error": {"code": error.code, "message": error.message}}


def _is_told(finding: Finding, text: str) -> bool:
    """Whether the text names the top candidate, with the caution that it calls for."""
    caution = {"likely": "", "resembles": "resembl", "unsure": "unsure", "no bird": "no bird"}[finding["match"]]
    words = [caution, *(candidate["label"] for candidate in finding["candidates"][:1])]
    return all(word.lower() in text.lower() for word in words)
