import subprocess
import sys

import yaml


def middleout(*arguments, stdin=b"", **options):
    command = [sys.executable, "-m", "middleout", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=120, **options)


def config_file(folder, config):
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump(config))
    return path
