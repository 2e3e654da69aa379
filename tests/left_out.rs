//! Names the tests that `cargo test` cannot build, so that they are not left out silently.

fn main() {
    eprintln!(
        "Beside those marked ignored, `cargo test` leaves these out. `.ci/run` runs them all.
  .ci/c        the C interface as C uses it; needs CMake and a C++ compiler
  .ci/hosts    C games that provoke faults; needs VK_PRECOMPILE_FAULT_HOSTS
  .ci/window   the windowed example; needs Xvfb
  .ci/faults   thread interleavings and fuzzing; each needs a build with other flags
  .ci/package  the crate as a new user gets it; needs builds of its own"
    );
    if cfg!(not(target_os = "linux")) {
        eprintln!("tests/faults and the tests under the model's layer run only on Linux.");
    }
    eprintln!();
}
