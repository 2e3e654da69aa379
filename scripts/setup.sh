# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and says so first.

say() {
    echo "setup: $*" >&2
}

fail() {
    echo "$0: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need_packages NAME...: installs the ones that are missing with this system's package manager.
need_packages() {
    local missing=() package
    for package; do
        if has brew && [[ $OSTYPE == darwin* ]]; then
            brew list "$package"
        elif has apt-get; then
            [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package") == installed ]]
        elif has dnf; then
            rpm --query --whatprovides "$package"
        else
            pacman --query "$package"
        fi >/dev/null 2>&1 || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "installing ${missing[*]}"
    if [[ $OSTYPE == darwin* ]]; then
        brew install "${missing[@]}"
    elif has apt-get; then
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
    elif has dnf; then
        as_root dnf install -y "${missing[@]}"
    else
        as_root pacman --sync --needed --noconfirm "${missing[@]}"
    fi >&2
}

need_vulkan() {
    if [[ $OSTYPE == darwin* ]]; then
        has brew || { say "install Homebrew from https://brew.sh, then run this again"; exit 2; }
        need_packages molten-vk vulkan-loader vulkan-validationlayers
        local prefix
        prefix=$(brew --prefix)
        export VK_ADD_LAYER_PATH="$prefix/share/vulkan/explicit_layer.d"
        # The layer's manifest names its library without a folder.
        export DYLD_FALLBACK_LIBRARY_PATH="$prefix/lib:/usr/lib"
    elif [[ $OSTYPE != linux* ]]; then
        say "using this system's Vulkan driver; the tests also need the Vulkan SDK's validation layer"
    elif has apt-get; then
        need_packages gcc libc6-dev libvulkan1 mesa-vulkan-drivers vulkan-validationlayers
    elif has dnf; then
        need_packages gcc vulkan-loader mesa-vulkan-drivers vulkan-validation-layers
    elif has pacman; then
        need_packages gcc vulkan-icd-loader vulkan-swrast vulkan-validation-layers
    else
        say "no apt, dnf or pacman: using the Vulkan driver and validation layer that are installed"
    fi
}

need_rust() {
    has cargo || PATH="$HOME/.cargo/bin:$PATH"
    has cargo && return
    has curl || need_packages curl ca-certificates
    say "installing Rust with rustup, into $HOME/.cargo and $HOME/.rustup"
    curl --proto '=https' --tlsv1.2 --silent --show-error --fail https://sh.rustup.rs |
        sh -s -- -y --no-modify-path >&2
}

# mesa_driver NAME: the manifest of one of Mesa's drivers, if it is installed.
mesa_driver() {
    local manifest
    for manifest in /usr/share/vulkan/icd.d/"$1"_icd{."$(uname -m)",}.json; do
        [[ -f $manifest ]] && echo "$manifest" && return
    done
    return 1
}
