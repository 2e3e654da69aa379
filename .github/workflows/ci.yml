name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  demo-and-test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, ubuntu-24.04, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - name: Keep line endings as committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4

      # On macOS and Linux the scripts install a driver themselves.
      - name: Install lavapipe
        if: runner.os == 'Windows'
        id: msys2
        uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          pacboy: mesa:p vulkan-loader:p vulkan-validation-layers:p
      # The runner is an administrator, for whom the loader ignores VK_ICD_FILENAMES and VK_LAYER_PATH.
      - name: Register lavapipe
        if: runner.os == 'Windows'
        shell: pwsh
        env:
          PREFIX: ${{ steps.msys2.outputs.msys2-location }}\ucrt64
        run: |
          $manifests = @{ Drivers = 'lvp_icd*.json'; ExplicitLayers = 'VkLayer_khronos_validation.json' }
          foreach ($kind in $manifests.Keys) {
            $manifest = Get-ChildItem $env:PREFIX -Recurse -Filter $manifests[$kind] | Select-Object -First 1
            if (-not $manifest) { throw "$($manifests[$kind]) was not installed" }
            reg add "HKLM\SOFTWARE\Khronos\Vulkan\$kind" /v $manifest.FullName /t REG_DWORD /d 0 /f
          }
          Add-Content $env:GITHUB_PATH "$env:PREFIX\bin"

      - run: scripts/demo
      - run: scripts/test

      - name: Measure Metal's compiler service
        if: runner.os == 'macOS' && !cancelled()
        env:
          RX_VK_METAL_CACHE_DIR: ${{ runner.temp }}/metal-cache
        run: cargo run --release --features cli,apple-private-api -- doctor --probe
      - name: Start twice with Metal archives
        if: runner.os == 'macOS' && !cancelled()
        env:
          RX_VK_METAL_ARCHIVE_DIR: ${{ runner.temp }}/metal-archives
        run: |
          scripts/demo
          scripts/demo
          cargo run --release --features cli -- doctor
