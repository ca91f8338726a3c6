"""Installs packages from conda-forge into a folder, with no conda program."""

import argparse
import asyncio
import os

import rattler


async def install(folder: str, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, folder, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=os.path.abspath)
    parser.add_argument("specs", nargs="+", metavar="package[=version]")
    arguments = parser.parse_args()
    asyncio.run(install(arguments.folder, arguments.specs))
    # The packages are in place. rattler's threads cannot be joined, and crash
    # if they call into an interpreter that is shutting down, so skip that.
    os._exit(0)


if __name__ == "__main__":
    main()
