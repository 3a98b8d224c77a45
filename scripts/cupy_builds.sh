#!/usr/bin/env bash
# Build the kernels through each CuPy that a user may have. Usage: cupy_builds.sh SCRATCH_FOLDER
set -euo pipefail
scratch=$(realpath "${1:?give a folder for the virtual environments}")

build() {
    local venv=$scratch/cupy-$1 architectures=$2 nvrtc headers
    shift 2
    "${PYTHON:-python3}" -m venv "$venv"
    "$venv/bin/pip" install -q --no-compile PyYAML "$@"
    # The wheels stand in for the CUDA toolkit, which CuPy finds through these variables.
    nvrtc=$(dirname "$(find "$venv" -name 'libnvrtc.so.*' -print -quit)")
    headers=$(dirname "$(find "$venv" -path '*/nvidia/*' -name cuda_runtime.h -print -quit)")
    LD_LIBRARY_PATH=$nvrtc CUDA_PATH=$(dirname "$headers") CUDA_CACHE_DISABLE=1 \
        "$venv/bin/python" "$(dirname "$0")/cupy_build.py" $architectures
}

cuda12=('nvidia-cuda-nvrtc-cu12==12.6.*' 'nvidia-cuda-runtime-cu12==12.6.*')
cuda13=('nvidia-cuda-nvrtc==13.0.*' 'nvidia-cuda-runtime==13.0.*')
build jetpack6 87 cupy-cuda12x==13.6.0 'numpy<2' "${cuda12[@]}" # CUDA 12.6 has no sm_110
build jetpack7 '87 110' cupy-cuda13x==13.6.0 'numpy<2' "${cuda13[@]}"
build 14 '87 110' 'cupy-cuda13x==14.*' "${cuda13[@]}"
