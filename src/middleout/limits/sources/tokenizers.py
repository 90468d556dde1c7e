"""Find the files of a tokenizer or model that the operator names."""

import re
from collections.abc import Sequence
from contextlib import suppress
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
        return load_template(model_folder(name, FILES[:1], FILES[1:]))
    except Exception as error:  # from the hub's client, the tokenizer's parser or Jinja
        raise SourceError(f"it can't be loaded ({type(error).__name__})") from None


def model_folder(name: str, required: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """`name` if it is a folder; else where those files of the hub's model are fetched to."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    repository, _, revision = name.partition("@")
    paths = [hf_hub_download(repository, file, revision=revision or None) for file in required]
    for file in optional:
        with suppress(EntryNotFoundError):
            hf_hub_download(repository, file, revision=revision or None)
    return Path(paths[0]).parent
