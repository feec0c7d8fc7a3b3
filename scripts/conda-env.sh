#!/usr/bin/env bash
# Prints the path of a named test environment, creating it if it is not there. It is a conda-forge
# environment, or a venv of one of those Pythons with wheels from PyPI.
# It exits with 3 if there is no conda, and with 4 if the disk has no room.
# With --left-out, it says which environments have been refused for lack of room.
set -euo pipefail

cuda="cuda-cudart cuda-cudart-static cuda-cudart-dev cuda-driver-dev cuda-nvml-dev cuda-crt-dev_linux-64"
declare -A specs=(
    [cuda12]="cuda-version=12.9 cuda-compat=12.9.1 $cuda"
    [cuda13]="cuda-version=13.2 cuda-compat=13.2.0 $cuda"
    [memray]="memray"
    [python38]="python=3.8"
    [python39]="python=3.9"
    [python310]="python=3.10"
    [python311]="python=3.11"
    [python312]="python=3.12"
    [python313]="python=3.13"
    [python314]="python=3.14"
    [python315]="python=3.15"
    [python314t]="python=3.14 python-freethreading"
    [torch25]="cuda-version=11.8 python=3.10 pytorch=2.5.1=cuda118* numpy<2"
    [glibc217]="sysroot_linux-64=2.17"
    [glibc228]="sysroot_linux-64=2.28"
    [glibc234]="sysroot_linux-64=2.34"
    [glibc239]="sysroot_linux-64=2.39"
    [julia110]="julia=1.10.2"
    [julia112]="julia=1.12.5"
    [uv]="uv"
)

# The environment of the Python, and then what a user would give to pip.
declare -A wheels=(
    [headers135]="python313 nvidia-cuda-runtime==13.5.76 nvidia-cuda-crt==13.5.*"
    [packaging]="python313 auditwheel==6.8.2 hatchling==1.33.0 patchelf"
    [torch216]="python313 torch==2.16.0 transformers==5.27.1 accelerate==1.16.0 peft==0.22.0 ipython==9.19.1 lightning==2.6.6 ipykernel==7.4.0 nbclient==0.11.0"
    [torch211]="python312 torch==2.11.0 numpy"
    [pytest]="python313 pytest==9.2.0 pytest-xdist==3.9.0 pytest-rerunfailures==16.7"
    [tensorflow222]="python313 tensorflow[and-cuda]==2.22.1"
    [tensorflow218]="python311 tensorflow[and-cuda]==2.18.1 keras==3.16.0"
    [jax012]="python313 jax[cuda13]==0.12.1"
    [cupy143]="python313 cupy-cuda12x[ctk]==14.3.0 nvidia-cuda-cupti-cu12"
    [cupy142]="python313 cupy-cuda13x==14.2.0"
    [cupy142t]="python314t cupy-cuda13x==14.2.0"
    [cupy136]="python312 cupy-cuda12x==13.6.0"
    [mxnet19]="python310 mxnet-cu112==1.9.1 numpy==1.23.5"
)

# A later release of a dependency can break a framework, as NumPy 2.6 does TensorFlow 2.22.
newest_wheels=2026-12-27

# GiB that creating an environment takes, with its downloads. The others need 1.
declare -A sizes=(
    [torch216]=7 [torch211]=3 [torch25]=10 [tensorflow222]=6 [tensorflow218]=6 [jax012]=5 [cupy143]=4
    [julia110]=2 [julia112]=2 [mxnet19]=2
)
envs=${VRAMPROF_ENVS:-${XDG_CACHE_HOME:-$HOME/.cache}/vramprof/envs}

# An environment with wheels is made again when its list of wheels changes.
is_made() {
    [ -d "$envs/$1" ] && [ ! -e "$envs/.$1.unfinished" ] &&
        [ "$(cat "$envs/.$1.wheels" 2>/dev/null)" = "${wheels[$1]:-}" ]
}

# Prints the GiB that an environment may take. Room is kept for PyTorch's, whichever test asks first.
room_for() {
    local free first
    free=$(df -Pk "$envs" | awk 'NR == 2 { print int($4 / 1048576) }')
    for first in torch216 torch25; do
        [ "$first" != "$1" ] || break
        if ! is_made "$first" && ((free >= sizes[$first])); then
            free=$((free - sizes[$first]))
        fi
    done
    echo "$free"
}

if [ "${1:-}" = --left-out ]; then
    for note in "$envs"/.*.left-out; do
        [ ! -e "$note" ] || cat "$note"
    done
    exit
fi

name=${1:-}
if [ -z "$name" ] || [ -z "${specs[$name]:-}${wheels[$name]:-}" ]; then
    echo "usage: $0 NAME, where NAME is one of: ${!specs[*]} ${!wheels[*]}" >&2
    exit 2
fi

prefix=$envs/$name
mkdir -p "$envs"

# Tests that run side by side may ask for the same environment.
exec 9>"$envs/.$name.lock"
flock 9

# An environment cannot be moved into place, so a marker tells one that was left half made.
unfinished=$envs/.$name.unfinished
if ! is_made "$name"; then
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
        echo "$0: creating $name needs micromamba, mamba or conda on PATH" >&2
        exit 3
    fi
    read -ra packages <<<"${specs[$name]:-${wheels[$name]}}"
    if [ -n "${wheels[$name]:-}" ]; then
        uv=$("$0" uv)/bin/uv
        python=$("$0" "${packages[0]}")/bin/python
    fi
    # One at a time, or two would count on the same free space.
    exec 8>"$envs/.disk.lock"
    flock 8
    rm -rf "$prefix" "$envs/.$name.left-out"
    room=$(room_for "$name") size=${sizes[$name]:-1}
    if ((room < size)); then
        echo "$name was left out: it needs $size GiB, and $envs has $room to spare" |
            tee "$envs/.$name.left-out" >&2
        exit 4
    fi
    touch "$unfinished"
    if [ -n "${wheels[$name]:-}" ]; then
        # Files are linked from the cache, so it must be on the same disk.
        export UV_CACHE_DIR=$envs/.wheels
        "$uv" venv -q --python "$python" "$prefix"
        "$uv" pip install -q --python "$prefix" --exclude-newer "$newest_wheels" \
            --overrides "$(dirname "$0")/wheel-overrides.txt" "${packages[@]:1}"
        echo "${wheels[$name]}" >"$envs/.$name.wheels"
    else
        # Without a GPU, the solver has to be told that CUDA builds are wanted.
        CONDA_OVERRIDE_CUDA=${CONDA_OVERRIDE_CUDA:-13.2} \
            "$conda" create -q -y -p "$prefix" --override-channels -c conda-forge "${packages[@]}" >&2
    fi
    rm "$unfinished"
fi
echo "$prefix"
