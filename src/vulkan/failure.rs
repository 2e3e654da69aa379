//! What a failed create call means, and so whether trying again can help.

use ash::vk;

use super::DriverKind;

/// Metal's words for a compiler service that died.
const SERVICE_LOST: [&str; 2] = [
    "XPC_ERROR_CONNECTION_",
    "Compiler encountered an internal error",
];
/// Words for a program that can never compile.
const BAD_PROGRAM: [&str; 3] = [
    "Unable to convert SPIR-V to MSL",
    "program_source:",
    "exceeds available temporary registers",
];
/// MoltenVK passes on a failure of Metal's, or finds a library in the cache that failed earlier.
const FROM_METAL: [&str; 2] = [
    "compile failed (Error code",
    "could not be compiled into pipeline",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// The compiler service died, perhaps of another compile.
    ServiceLost,
    /// The cause is unknown, so a few more tries in a fresh cache are worth it.
    Unclear,
    OutOfMemory,
    DeviceLost,
    Permanent,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct DriverError {
    pub kind: ErrorKind,
    /// One line: the result code and all that the driver said.
    pub message: String,
}

impl DriverError {
    /// `said` holds the call's error messages in order. The first with its code names the cause.
    pub(super) fn new(driver: DriverKind, code: vk::Result, said: &[String]) -> Self {
        let code_name = format!("VK_{code:?}");
        let mut message = code_name.clone();
        for (index, text) in said.iter().enumerate() {
            // MoltenVK starts each message with the code.
            let text = text
                .strip_prefix(&code_name)
                .map_or(&**text, |t| t.trim_start_matches(':'));
            message.push(if index == 0 { ':' } else { ';' });
            message.extend(text.split_whitespace().flat_map(|word| [" ", word]));
        }
        // MoltenVK also reports remarks as errors, each under a code of its own.
        let cause = said.iter().find(|text| text.starts_with(&code_name));
        Self {
            kind: classify(driver, code, cause.or(said.first()).map(String::as_str)),
            message,
        }
    }
}

/// Whether Metal's own words for a failure mean that its compiler service died.
pub(crate) fn says_service_was_lost(words: &str) -> bool {
    let code = vk::Result::ERROR_INITIALIZATION_FAILED;
    classify(DriverKind::MoltenVk, code, Some(words)) == ErrorKind::ServiceLost
}

fn classify(driver: DriverKind, code: vk::Result, cause: Option<&str>) -> ErrorKind {
    let says =
        |phrases: &[&str]| cause.is_some_and(|text| phrases.iter().any(|p| text.contains(p)));
    match code {
        vk::Result::ERROR_DEVICE_LOST => ErrorKind::DeviceLost,
        vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => {
            ErrorKind::OutOfMemory
        }
        vk::Result::ERROR_FEATURE_NOT_PRESENT => ErrorKind::Permanent,
        _ if says(&BAD_PROGRAM) => ErrorKind::Permanent,
        _ if says(&SERVICE_LOST) => ErrorKind::ServiceLost,
        _ => match driver {
            DriverKind::MoltenVk if cause.is_none() || says(&FROM_METAL) => ErrorKind::Unclear,
            // It has one code for every failure, and prints Metal's words to stderr only.
            DriverKind::KosmicKrisp => ErrorKind::Unclear,
            _ => ErrorKind::Permanent,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::DriverKind::{KosmicKrisp, MoltenVk, Other};
    use super::ErrorKind::*;
    use super::*;

    const FAILED: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;
    const AFTERMATH: &str = "VK_ERROR_INITIALIZATION_FAILED: Compute shader function could not be \
        compiled into pipeline. See previous logged error.";

    fn from_metal(words: &str) -> DriverError {
        let cause = format!(
            "VK_ERROR_INITIALIZATION_FAILED: Shader library compile failed (Error code 3):\n{words}."
        );
        DriverError::new(MoltenVk, FAILED, &[cause, AFTERMATH.into()])
    }

    #[test]
    fn metals_words_tell_a_lost_service_from_a_bad_program() {
        for (words, kind) in [
            ("Compiler encountered an internal error", ServiceLost),
            (
                "interrupted connection: XPC_ERROR_CONNECTION_INTERRUPTED",
                ServiceLost,
            ),
            ("program_source:9:1: error: unknown type name", Permanent),
            (
                "Compute function exceeds available temporary registers",
                Permanent,
            ),
            (
                "Timeout after 5.000 milliseconds. Likely internal Metal compiler error",
                Unclear,
            ),
        ] {
            assert_eq!(from_metal(words).kind, kind, "{words}");
        }
    }

    #[test]
    fn a_remark_before_the_cause_is_passed_over() {
        let said = [
            "VK_SUCCESS: Found attribute with size (16) larger than its stride",
            "VK_ERROR_INITIALIZATION_FAILED: XPC_ERROR_CONNECTION_INTERRUPTED",
        ];
        assert_eq!(
            DriverError::new(MoltenVk, FAILED, &said.map(String::from)).kind,
            ServiceLost
        );
    }

    #[test]
    fn the_message_is_one_line_with_all_that_the_driver_said() {
        assert_eq!(
            from_metal("a\n  b").message,
            "VK_ERROR_INITIALIZATION_FAILED: Shader library compile failed (Error code 3): a b.; \
             Compute shader function could not be compiled into pipeline. See previous logged error."
        );
    }

    #[test]
    fn other_failures_follow_the_code_and_the_driver() {
        let invalid = vk::Result::ERROR_INVALID_SHADER_NV;
        for (driver, code, said, kind) in [
            (MoltenVk, FAILED, None, Unclear),
            (MoltenVk, FAILED, Some(AFTERMATH), Unclear),
            (
                MoltenVk,
                FAILED,
                Some("Only 31 vertex buffers are supported."),
                Permanent,
            ),
            (
                MoltenVk,
                invalid,
                Some("Unable to convert SPIR-V to MSL:\nno"),
                Permanent,
            ),
            (
                MoltenVk,
                vk::Result::ERROR_FEATURE_NOT_PRESENT,
                None,
                Permanent,
            ),
            (MoltenVk, vk::Result::ERROR_DEVICE_LOST, None, DeviceLost),
            (KosmicKrisp, invalid, None, Unclear),
            (
                KosmicKrisp,
                vk::Result::ERROR_OUT_OF_HOST_MEMORY,
                None,
                OutOfMemory,
            ),
            (
                Other,
                vk::Result::ERROR_OUT_OF_DEVICE_MEMORY,
                None,
                OutOfMemory,
            ),
            (Other, vk::Result::ERROR_UNKNOWN, None, Permanent),
        ] {
            let said = Vec::from_iter(said.map(String::from));
            assert_eq!(
                DriverError::new(driver, code, &said).kind,
                kind,
                "{driver:?} {code} {said:?}"
            );
        }
    }
}
