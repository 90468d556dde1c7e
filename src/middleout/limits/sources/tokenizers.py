"""Find the files of a tokenizer that the operator names."""

import re
from pathlib import Path

from middleout.limits.sources.source import SourceError
from middleout.tokens.template import FILES, ChatTemplate, load_template

_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\S+))?")


def problem_with(name: str) -> str | None:
    """Why `name` can't be a tokenizer, as far as that shows without the network."""
    if Path(name).is_file():
        return f"name the folder that holds {name}"
    file, is_folder = Path(name) / FILES[0], Path(name).is_dir() or not _HUB_ID.fullmatch(name)
    return f"there is no {file}" if is_folder and not file.is_file() else None


def load_tokenizer(name: str) -> ChatTemplate:
    if problem := problem_with(name):
        raise SourceError(problem)
    try:
        return load_template(Path(name) if Path(name).is_dir() else _download(name))
    except Exception as error:  # from the hub's client, the tokenizer's parser or Jinja
        raise SourceError(f"it can't be loaded ({type(error).__name__})") from None


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    repository, _, revision = name.partition("@")
    paths = []
    for file in FILES:
        try:
            paths.append(hf_hub_download(repository, file, revision=revision or None))
        except EntryNotFoundError:
            if not paths:  # only the first file is a must
                raise
    return Path(paths[0]).parent
