"""The image agent: every photo of a request gets the classifier's answer, on either engine."""

import re

from covey_agents.agent import Agent, ToolUse
from covey_agents.specialists.birds.checklist import get_checklist
from covey_agents.specialists.birds.image.answer import (
    Finding,
    as_result,
    candidate_charts,
    describe,
    describe_classifier,
)
from covey_agents.specialists.birds.image.classifier import get_classifier
from covey_agents.specialists.birds.image.following import (
    NOT_LEARNED,
    correction_in,
    is_for_the_checklist,
    seems_to_correct,
)
from covey_agents.specialists.birds.image.network import NEEDS_VISION, has_vision
from covey_agents.specialists.birds.image.reading import is_link
from covey_agents.specialists.birds.image.settings import ImageSettings
from covey_agents.specialists.birds.image.teaching import Lesson, teach
from covey_agents.specialists.birds.image.tools import classify_from_base64, classify_from_url
from covey_agents.specialists.birds.places import names_in
from covey_agents.specialists.birds.taxonomy.question import parse_question
from covey_agents.teams.handing_on import hand_on
from covey_core.blocks import AnyBlock
from covey_core.context import RunContext
from covey_core.errors import BadRequest, TaskFailure, ToolError, UnsupportedAnswer
from covey_core.messages import Message
from covey_core.storable import to_json
from covey_core.tasks import Request, Result

# Brackets belong to an address only in pairs, as in Wikimedia's "Robin_(male).jpg".
_URL = re.compile(r"https?://(?:[^\s<>\"“”()\[\]]|\([^\s()]*\))+", re.IGNORECASE)


class ImageAgent(Agent):
    def refusal(self, request: Request) -> str | None:
        if not has_vision():
            return NEEDS_VISION
        try:
            names_in(request.context.get("species"))
            Lesson.of(request)
        except BadRequest as error:
            return error.message
        return None

    def prepare(self) -> list[str]:
        return list(get_classifier(ImageSettings.load()).warnings) if has_vision() else [NEEDS_VISION]

    def run(self, ctx: RunContext) -> Result:
        """Teaching needs no language model, and no model can start it."""
        photos = self._photos_in(ctx.request.question)
        if lesson := Lesson.of(ctx.request):
            photos = photos or ([] if lesson.fetch else self._earlier_photos(ctx))
            if not photos and not lesson.fetch:
                raise TaskFailure("There is no photo to learn. Attach one, or set context.fetch.", code="no_photo")
            return teach(ctx, lesson, photos).model_copy(update={"engine": "direct"})
        if not photos and (earlier := self._earlier_photos(ctx)):
            question = parse_question(ctx.request.text)
            if correction := correction_in(question, earlier):
                return teach(ctx, *correction).model_copy(update={"engine": "direct"})
            if is_for_the_checklist(question):
                hand_on(ctx, self.definition, "It asks about the birds that were identified.")
            if seems_to_correct(question):
                again = super().run(ctx)
                return again.model_copy(
                    update={"text": f"{NOT_LEARNED}\n\n{again.text}", "warnings": [NOT_LEARNED, *again.warnings]}
                )
        return super().run(ctx)

    def direct(self, ctx: RunContext) -> Result:
        photos = self._photos_in(ctx.request.question) or self._earlier_photos(ctx)
        if not photos:
            hand_on(ctx, self.definition, "The request has no photo.")
            raise TaskFailure("There is no photo to identify. Attach one, or give a link to one.", code="no_photo")
        findings = _classify_all(ctx, photos, {})
        return as_result(findings, f"{describe(findings)}\n\n{describe_classifier(findings)}")

    def blocks_for(self, ctx: RunContext, result: Result) -> list[AnyBlock]:
        return candidate_charts(result.data.get("photos", [])) if isinstance(result.data, dict) else []

    def brief(self, ctx: RunContext, direct: Result) -> Message:
        """Each photo's first candidate. Linked photos are attached too, so that a model that can see is shown them."""
        firsts = [finding | {"candidates": finding.get("candidates", [])[:1]} for finding in direct.data["photos"]]
        return Message(
            role="user", content=describe(firsts), images=self._photos_in(ctx.request.question, any_link=False)
        )

    def verify(self, ctx: RunContext, text: str, direct: Result, uses: list[ToolUse]) -> Result:
        """The text must name each photo's first candidate with its caution, and claim nothing else about a bird."""
        from covey_agents.specialists.birds.claims import check_claims, check_identity, warn_of_additions

        findings = direct.data["photos"]
        if not all("error" not in finding and _is_reported(finding, text) for finding in findings):
            raise UnsupportedAnswer("It did not give each photo's first candidate, with the classifier's caution.")
        check_identity(text, ctx.request.text, [each["label"] for one in findings for each in one["candidates"][:1]])
        records = [candidate for finding in findings for candidate in finding["candidates"]]
        looked_up = [use.result for use in uses if use.name == "get_bird_info"]
        records += [record for found in looked_up for record in found["species"]]
        names = dict.fromkeys(
            record["scientific_name"] for record in records if record.get("rank", "species") == "species"
        )
        birds = [get_checklist().members(name)[0] for name in names]
        evidence = f"{direct.text}\n{to_json(looked_up)}"
        check_claims(text, ctx.request.text, birds, evidence)
        warnings = [*direct.warnings, *warn_of_additions(text, f"{ctx.request.text} {evidence}")]
        return direct.model_copy(update={"text": f"{text}\n\n{describe_classifier(findings)}", "warnings": warnings})

    def converse(self, ctx: RunContext) -> Result:
        """Run the model loop. Linked photos are attached too, so that a model that can see is shown them."""
        from covey_agents.loop import run_loop
        from covey_agents.prompt import question_of

        question, *after = question_of(ctx.request)
        question = question.model_copy(update={"images": self._photos_in(ctx.request.question, any_link=False)})
        return self.compose(ctx, *run_loop(ctx, self.definition, [*ctx.history(), question, *after]))

    def compose(self, ctx: RunContext, text: str, uses: list[ToolUse]) -> Result:
        """Follow the model's text with the classifier's own answer, if it skipped a photo or left a bird unnamed."""
        tools = (classify_from_url.name, classify_from_base64.name)
        known = {use.result["photo"]: use.result for use in uses if use.name in tools}
        photos = self._photos_in(ctx.request.question, any_link=not known)
        photos += [photo for photo in known if photo not in photos]
        if not photos:
            return Result(text=text)
        findings = _classify_all(ctx, photos, known)
        parts = [text.strip()]
        if not all(finding["photo"] in known and _is_reported(finding, text) for finding in findings):
            parts.append(describe(findings))
        return as_result(findings, "\n\n".join(filter(None, [*parts, describe_classifier(findings)])))

    def _photos_in(self, message: Message, any_link: bool = True) -> list[str]:
        """Its attachments and image links. Where it has neither, any link: many a photo's address has no suffix."""
        links = [link.rstrip(".,;:!?'’*`") for link in _URL.findall(message.content)]
        patterns = self.definition.rules.patterns
        images = [link for link in links if any(re.search(pattern, link, re.IGNORECASE) for pattern in patterns)]
        if not message.images and not images and any_link:
            images = links
        # A file that is attached twice keeps both places, so that "the third one" is the user's third.
        return [*message.images, *(link for link in dict.fromkeys(images) if link not in message.images)]

    def _earlier_photos(self, ctx: RunContext) -> list[str]:
        """The photos of the user's latest earlier turn that had any."""
        for message in reversed(ctx.history()):
            if message.role != "user":
                continue
            photos = self._photos_in(message, any_link=False)
            if photos:
                return photos
        return []


def _classify_all(ctx: RunContext, photos: list[str], known: dict[str, Finding]) -> list[Finding]:
    """Classify the photos that are not `known` yet. The task fails only if none of them can be read."""
    by_photo = {photo: known.get(photo) or _classify(ctx, photo) for photo in dict.fromkeys(photos)}
    findings = [by_photo[photo] for photo in photos]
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


def _is_reported(finding: Finding, text: str) -> bool:
    """Whether the text names the top candidate, with the caution that it calls for."""
    caution = {"likely": "", "resembles": "resembl", "unsure": "unsure", "no bird": "no bird"}[finding["match"]]
    words = [caution, *(candidate["label"] for candidate in finding["candidates"][:1])]
    return all(word.lower() in text.lower() for word in words)
