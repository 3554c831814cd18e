# shellcheck shell=sh
# Sourced by the scripts that need other compilers than the machine's. They are installed from
# conda-forge under build-toolchains/, and nothing outside that folder changes.
. "$(dirname "$0")/prepare.sh"
toolchains=$PWD/build-toolchains

# install_tools NAME PACKAGE... installs the packages in $tools, unless they are there.
install_tools() {
    tools=$toolchains/$1/tools
    shift
    [ "$(cat "$tools/packages" 2>/dev/null)" != "$*" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "Please install micromamba (https://mamba.readthedocs.io), and run this again." >&2
        exit 1
    fi
    echo "Installing: $*"
    rm -rf "${tools%/*}"
    MAMBA_ROOT_PREFIX=$toolchains/downloads micromamba create -y -p "$tools" -c conda-forge "$@" >/dev/null
    find "$toolchains/downloads" \( -name '*.conda' -o -name '*.tar.bz2' \) -delete
    rm -f "$tools/include/iconv.h" # clang brings GNU libiconv, whose header would hide glibc's
    echo "$*" >"$tools/packages"
}

# Makes CMake take the gcc, the libraries and any nvcc of $tools.
use_tools() {
    target=$(uname -m)
    export CC="$tools/bin/$target-conda-linux-gnu-gcc" CXX="$tools/bin/$target-conda-linux-gnu-g++"
    export PKG_CONFIG_LIBDIR="$tools/lib/pkgconfig" PKG_CONFIG_PATH=
    export LDFLAGS="-Wl,-rpath=$tools/lib,-rpath-link=$tools/lib"
    export CUDACXX="$tools/bin/nvcc" NVCC_PREPEND_FLAGS="-ccbin $CXX"
}

# Fails if the machine code in these libraries calls into the driver, or has a stack of over 1 KiB.
# Either makes the driver reserve more for every thread that the GPU can hold.
check_machine_code() {
    for library; do
        "$tools/bin/cuobjdump" -symbols "$library" >"$tools/symbols"
        if grep -E '^STT_FUNC .* U ' "$tools/symbols"; then
            echo "The kernels of $library call the driver." >&2
            exit 1
        fi
        if "$tools/bin/cuobjdump" -res-usage "$library" | grep -o 'STACK:[0-9]*' |
            awk -F: '$2 > 1024' | grep .; then
            echo "A kernel of $library has too large a stack." >&2
            exit 1
        fi
    done
}
