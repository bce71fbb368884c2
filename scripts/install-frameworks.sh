#!/bin/sh
# Installs PyTorch, Transformers and JAX in .venv/frameworks. PyPI's PyTorch brings 4 GB of CUDA libraries with it, so
# conda-forge's CPU build comes first where micromamba is at hand.
set -eu
environment=.venv/frameworks

if [ ! -x $environment/bin/python3 ] && command -v micromamba >/dev/null; then
    echo "Installing in $environment with micromamba: pytorch-cpu"
    micromamba create --quiet --yes --prefix "$PWD/$environment" --override-channels --channel conda-forge \
        python=3.12 pip pytorch-cpu=2.13
fi
scripts/install-python-packages.sh tests/frameworks/requirements.txt $environment
