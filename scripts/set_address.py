"""Write the repository's public address where the QIIME 2 Library needs it.

The Library installs an environment file by its URL and shows the README away from the
repository, so neither may name a file by a relative path.
"""

import argparse
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def set_address(root: Path, address: str, tag: str) -> None:
    for path in root.glob("environment-files/*.yml"):
        conda = path.read_text().partition("  - pip:\n")[0]
        path.write_text(f"{conda}  - pip:\n      - q2-otukernel@git+{address}@{tag}\n")
    readme = root / "README.md"
    image = re.compile(r"(!\[[^]]*\]\()(?:https://\S+/raw/[^/]+/|(?!\w+:))([^)]+\))")
    readme.write_text(image.sub(rf"\g<1>{address}/raw/{tag}/\g<2>", readme.read_text()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="as in https://github.com/OWNER/q2-otukernel")
    parser.add_argument("tag", help="the release's git tag")
    options = parser.parse_args()
    set_address(ROOT, options.address.rstrip("/").removesuffix(".git"), options.tag)
