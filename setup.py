"""Map the top-level folders to their import names."""

from setuptools import find_packages, setup

FOLDERS = {
    "corrobot": "plugin",
    "corrobot.collectors": "collectors",
    "corrobot.dashboards": "dashboards",
    "corrobot.detector": "detector",
    "corrobot.zeek_scripts": "zeek_scripts",
}

setup(
    package_dir=FOLDERS,
    packages=[
        *FOLDERS,
        *(f"{name}.{sub}" for name, folder in FOLDERS.items() for sub in find_packages(folder)),
    ],
)
