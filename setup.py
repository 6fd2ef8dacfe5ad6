"""Installs the top-level source folders under the one name `oneview`. The other settings are in pyproject.toml.

The links in `oneview/` are for type checkers and import-linter. A build must not need them, because a ZIP download or
a clone without symbolic links has small text files in their place.
"""

from setuptools import find_namespace_packages, setup

package_dir = {
    "oneview": "oneview",
    "oneview.datamodules": "datamodules",
    "oneview.experiments": "experiments",
    "oneview.lightning_modules": "lightning_modules",
}
# An `__init__.py` in kernels/ would shadow Hugging Face's `kernels` for programs started here. It lives in
# oneview/kernels/ instead, so each op's folder is mapped by itself.
for op in find_namespace_packages("kernels", exclude=["*.*"]):
    package_dir[f"oneview.kernels.{op}"] = f"kernels/{op}"

packages = set(package_dir)
for package, folder in package_dir.items():
    packages.update(f"{package}.{subpackage}" for subpackage in find_namespace_packages(folder))

setup(packages=sorted(packages), package_dir=package_dir)
