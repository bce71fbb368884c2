#!/bin/sh
# Installs a requirements file in an environment, unless that was done since the file last changed. A new environment
# also sees the system's packages, so that a PyTorch, CuPy or JAX that is installed there gets tested.
# usage: install-python-packages.sh REQUIREMENTS [ENVIRONMENT]
set -eu
requirements=$1 environment=${2:-.venv}
python=$environment/bin/python3
record=$environment/installed-$(echo "$requirements" | tr / -)

if cmp -s "$requirements" "$record" && [ -x "$python" ]; then exit 0; fi
echo "Installing in $environment with pip: $(sed 's/#.*//' "$requirements" | xargs)"
"$python" -m pip --version >/dev/null 2>&1 || python3 -m venv --clear --system-site-packages "$environment"
"$python" -m pip install --quiet --disable-pip-version-check -r "$requirements"
cp "$requirements" "$record"
