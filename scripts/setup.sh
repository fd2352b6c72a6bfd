# Sourced by the scripts and by CI: Debian packages, builds and the tests' Python.
# Everything here speaks on standard error, and leaves standard input unread.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# Without these there is no `tenon` command. Without any of the others, a part is left out.
essential_packages=(gcc libc6-dev cmake ninja-build pkgconf libjansson-dev)
onnx_packages=(protobuf-c-compiler libprotobuf-c-dev libonnx-dev)
media_packages=(libstb-dev libwebp-dev libexif-dev libsndfile1-dev libsamplerate0-dev libminizip-dev)
gpu_packages=(ocl-icd-opencl-dev libvulkan-dev glslc python3-venv ca-certificates)
build_packages=("${essential_packages[@]}" python3-dev "${onnx_packages[@]}" "${media_packages[@]}" "${gpu_packages[@]}")
gpu_test_packages=(pocl-opencl-icd oclgrind clang mesa-vulkan-drivers vulkan-validationlayers libclblast-dev)
cross_packages=(qemu-user)
[ "$(uname -m)" = aarch64 ] || cross_packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
test_packages=(abigail-tools dpkg-dev espeak-ng file git groff-base libcmocka-dev libsimde-dev libonnx-testdata g++ "${cross_packages[@]}" "${gpu_test_packages[@]}")
sysroot_packages=(libjansson4 libjansson-dev libprotobuf-c1 libprotobuf-c-dev)
# From conda-forge, since those of Debian 12 do not know VK_KHR_cooperative_matrix.
vulkan_sdk_packages=(shaderc=2026.3 libvulkan-headers=1.4.341)
lavapipe_packages=(mesa-lavapipe=26.2 vulkan-validation-layers=1.4.341)

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

missing_packages() {
    local package
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
            printf '%s ' "$package"
    done
}

apt_install() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || return 1
        apt=(sudo "${apt[@]}")
    fi
    say "installing $*"
    "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends "$@"
} </dev/null >&2

# Installs those of the packages that are missing. If it cannot, it says how, and goes on as long
# as the essential ones are there.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian, so nothing is installed. The build needs the equivalents of: $*"
        return
    fi
    local missing
    read -ra missing <<<"$(missing_packages "$@")"
    if [ ${#missing[@]} = 0 ] || apt_install "${missing[@]}"; then return; fi
    say "cannot install the missing packages. As root, run: apt-get install ${missing[*]}"
    [ -z "$(missing_packages "${essential_packages[@]}")" ] || exit 1
    say "going on without the parts that need them"
}

# build DIRECTORY [CMAKE OPTIONS]: it configures every time, so as to find new packages.
build() (
    local directory=$1
    shift
    mkdir -p "$directory"
    exec 9>"$directory/.lock"
    flock 9
    if [ ! -f "$directory/CMakeCache.txt" ] && command -v ninja >/dev/null; then
        set -- -G Ninja "$@"
    fi
    if [ -f "$root/build/vulkan-sdk/packages" ]; then
        set -- -DTENON_VULKAN_SDK="$root/build/vulkan-sdk" "$@"
    fi
    cmake -S "$root" -B "$directory" "$@" | sed -n 's/^-- \(Leaving out\)/\1/p'
    cmake --build "$directory" | sed -u '/^ninja: no work to do/d; /Re-checking globbed directories/d'
) </dev/null >&2

# Unpacks arm64 libraries into a private folder, which needs neither root nor multiarch.
make_sysroot() (
    local sysroot=$1
    mkdir -p "$sysroot"
    exec 9>"$sysroot/.lock"
    flock 9
    [ "$(cat "$sysroot/packages" 2>/dev/null)" != "${sysroot_packages[*]}" ] || return 0
    say "fetching arm64 builds of ${sysroot_packages[*]}"
    state=$(mktemp -d)
    trap 'rm -rf "$state"' EXIT
    mkdir -p "$state/lists/partial"
    touch "$state/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status"
        -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)")
    cd "$state"
    "${apt[@]}" update
    "${apt[@]}" download "${sysroot_packages[@]}"
    for archive in ./*.deb; do dpkg -x "$archive" "$sysroot"; done
    echo "${sysroot_packages[*]}" >"$sysroot/packages"
) </dev/null >&2

# cross_build [CMAKE OPTIONS]: builds for AArch64 into build-aarch64/.
cross_build() {
    make_sysroot "$root/build-aarch64/sysroot"
    build "$root/build-aarch64" -DCMAKE_TOOLCHAIN_FILE="$root/cmake/Aarch64Toolchain.cmake" "$@"
}

# make_venv DIRECTORY REQUIREMENTS: a virtual environment, brought up to date when the file changes.
make_venv() {
    if cmp -s "$2" "$1/requirements.txt"; then return; fi
    say "installing the Python packages of ${2#"$root"/}"
    python3 -m venv "$1" &&
        "$1/bin/python" -m pip install --quiet --requirement "$2" &&
        cp "$2" "$1/requirements.txt"
} </dev/null >&2

# fetch_conda NAME SPEC...: conda-forge's packages, in build/NAME. If they cannot be had, it says so
# and goes on. So that a machine without a network does not wait each time, it then does not try
# again until build/NAME.failed is removed.
fetch_conda() (
    local directory=$root/build/$1 fetcher=$root/build/fetcher
    shift
    mkdir -p "$root/build"
    exec 9>"$fetcher.lock"
    flock 9
    [ "$(cat "$directory/packages" 2>/dev/null)" != "$*" ] || return 0
    [ ! -e "$directory.failed" ] || return 0
    say "fetching $* from conda-forge"
    # `timeout` may answer Ctrl-C with a plain exit, which would pass for a failed fetch.
    trap 'exit 130' INT
    rm -rf "$directory"
    if PIP_RETRIES=1 make_venv "$fetcher" "$root/scripts/requirements.txt" &&
        timeout --foreground 600 "$fetcher/bin/python" "$root/scripts/fetch_conda.py" "$directory" "$@"; then
        echo "$*" >"$directory/packages"
    else
        rm -rf "$directory"
        touch "$directory.failed"
        say "going on without them; remove $directory.failed to try again"
    fi
) </dev/null >&2

# run_tests DIRECTORY [CTEST OPTIONS]: CTest hides a passing test's output, so skips are added.
run_tests() {
    local directory=$1 status=0
    shift
    # Sanitizers exit with 1 by default, which a test of bad input would take for a clean refusal.
    ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 \
        ctest --test-dir "$directory" --output-on-failure --no-tests=error \
        --parallel "$CMAKE_BUILD_PARALLEL_LEVEL" "$@" || status=$?
    grep -aE '^(SKIPPED|\[  SKIPPED \])' "$directory/Testing/Temporary/LastTest.log" || true
    return $status
}
