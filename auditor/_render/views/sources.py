"""A generator's record is shown as its documents, under the question and the statements of the answer."""

from auditor._render.views.text import TextView


class SourcesView(TextView):
    def columns(self) -> str:
        fields, answer = self.info.data.fields, self.info.settings.answer_field
        return f"sources: {fields['text']}, question: {fields['pair']}" + (f", answer: {answer}" if answer else "")
