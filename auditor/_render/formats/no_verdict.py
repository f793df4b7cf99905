"""What stands in a rendering's file when the run has given no verdict. Quick to import, so it is there at once."""

from html import escape

from auditor._render.plain_text import inert
from auditor._results.destinations import CARD_END, CARD_START

_TITLE = "ERROR: The audit gave no verdict."
_FORMS = {
    "junit": """\
<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="auditor" tests="1" failures="0" errors="1">
  <testsuite name="auditor" time="0" tests="1" failures="0" errors="1" skipped="0">
    <testcase classname="auditor" name="audit" time="0">
      <error type="error" message="{message}">{title} {message}</error>
    </testcase>
  </testsuite>
</testsuites>
""",
    # Inside <pre>, nothing becomes markup, a mention or a link.
    "markdown": """\
### {title}

<details open>
<summary>What happened</summary>

<pre>{message}</pre>

</details>
""",
    "card": f"""\
{CARD_START}

## Explanations

{{title}} Nothing is claimed for this model's heatmaps.

{CARD_END}
""",
    "html": """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="connect-src 'none'; img-src data:; font-src 'none'; \
object-src 'none'; base-uri 'none'; form-action 'none'">
<link rel="icon" href="data:,">
<title>{title}</title>
</head>
<body>
<h1>{title}</h1>
<p>{message}</p>
</body>
</html>
""",
}


def render_no_verdict(kind: str, message: str) -> str:
    return _FORMS[kind].format(
        title=_TITLE, message=escape(" ".join(inert(message).split()), False).replace('"', "&quot;")
    )
