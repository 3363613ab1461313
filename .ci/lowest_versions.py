"""Print the oldest release that the project allows of each thing that users install with it."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [needs for name, needs in project["optional-dependencies"].items() if name != "lint"]
for requirement in [*project["dependencies"], *(need for needs in extras for need in needs)]:
    if ">=" in requirement:
        print(requirement.split(",")[0].replace(">=", "=="))
