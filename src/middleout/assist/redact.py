"""Take the usual shapes of secret out of a command's output. It can't know them all."""

import re

_MARK = "[redacted]"
_NAME = (
    r"(?:pass(?:word|wd|phrase)|_pass\b|_pwd\b|secret|token|credentials?"
    r"|(?:api|access|private)[_-]?key)"
)

# Group 1 is what stays.
_SECRETS = re.compile(
    "|".join(
        [
            r"(-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----)(?s:.*?)(?=-----END|\Z)",
            r"((?i:authorization|cookie)[\"']?\s?[:=]\s?[\"']?)[^\r\n\"']+",
            r"(\b(?i:bearer) )[\w.~+/=-]{8,}",
            r"(://[^\s/:@]{0,100}:)[^\s/@]{1,200}(?=@)",
            rf"((?i:{_NAME})[\w-]{{0,30}}[\"']?\s?[:=]\s?)(?:\"[^\"\n]*\"?|'[^'\n]*'?|[^\s,;]+)",
            r"(\s(?:-u|--user)[ =][\"']?[^\s:]{1,100}:)[^\s\"']+",
            rf"(--(?i:{_NAME}) )\S+",
            r"(\b)(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|AKIA|ASIA|AIza|eyJ)[\w.-]{16,}",
        ]
    )
)


def redact(text: str) -> str:
    return _SECRETS.sub(lambda found: found[found.lastindex or 0] + _MARK, text)
