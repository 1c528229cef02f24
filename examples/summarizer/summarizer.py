"""A Python agent that requires documents and provides a summary.

Send the documents as `context.documents`, or leave them out, and the research specialist finds them first.
"""

import covey


class Summarizer(covey.Agent):
    purpose = "Sums documents up in a few sentences."
    requires = ("documents",)
    provides = ("summary",)
    examples = ("Give me a digest of the survey notes", "Boil these reports down to three sentences")
    system_prompt = "You write short, exact summaries. Use only the documents."
    prompt = "Request: {input}\n\nDocuments: {documents}"

    def respond(self, ctx: covey.RunContext) -> covey.Result:
        if not ctx.request.context["documents"]:
            raise covey.TaskFailure("No documents were given or found.", code="no_documents")
        summary = self.ask(ctx)
        return covey.Result(text=summary, data={"summary": summary})
