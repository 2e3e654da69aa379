//! The kinds of value that a switch takes, read as people type them.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use crate::platform::Qos;
use crate::policy::ListWait;

pub(super) trait Value: Sized {
    /// Ends the sentence "it accepts ...".
    const ACCEPTS: &'static str;

    fn parse(text: &str) -> Option<Self>;

    fn show(&self) -> String;

    fn parse_os(text: &OsStr) -> Option<Self> {
        Self::parse(text.to_str()?.trim())
    }
}

impl Value for bool {
    const ACCEPTS: &'static str = "1, true, on, yes, 0, false, off or no";

    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "on" | "yes" => Some(true),
            "0" | "false" | "off" | "no" => Some(false),
            _ => None,
        }
    }

    fn show(&self) -> String {
        if *self { "on" } else { "off" }.into()
    }
}

impl Value for u32 {
    const ACCEPTS: &'static str = "a whole number from 0 to 4294967295";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

/// A count of workers or connections.
impl Value for usize {
    const ACCEPTS: &'static str = "a whole number from 1 to 256";

    fn parse(text: &str) -> Option<Self> {
        let workers = text.parse().ok()?;
        (1..=crate::policy::MAX_WORKERS)
            .contains(&workers)
            .then_some(workers)
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

impl Value for Duration {
    const ACCEPTS: &'static str = "seconds, such as 0, 0.5 or 60";

    fn parse(text: &str) -> Option<Self> {
        Self::try_from_secs_f64(text.parse().ok()?).ok()
    }

    fn show(&self) -> String {
        self.as_secs_f64().to_string()
    }
}

impl Value for ListWait {
    const ACCEPTS: &'static str = "seconds, such as 0, 0.5 or 60, or all";

    fn parse(text: &str) -> Option<Self> {
        let all = text.eq_ignore_ascii_case("all").then_some(Self::All);
        all.or_else(|| Duration::parse(text).map(Self::AtMost))
    }

    fn show(&self) -> String {
        match self {
            Self::AtMost(most) => most.show(),
            Self::All => "all".into(),
        }
    }
}

impl Value for Qos {
    const ACCEPTS: &'static str = "utility, background or default";

    fn parse(text: &str) -> Option<Self> {
        [Self::Utility, Self::Background, Self::Default]
            .into_iter()
            .find(|qos| qos.show().eq_ignore_ascii_case(text))
    }

    fn show(&self) -> String {
        match self {
            Self::Utility => "utility",
            Self::Background => "background",
            Self::Default => "default",
        }
        .into()
    }
}

impl Value for String {
    const ACCEPTS: &'static str = "text in UTF-8";

    fn parse(text: &str) -> Option<Self> {
        Some(text.into())
    }

    fn show(&self) -> String {
        format!("{self:?}")
    }
}

impl Value for PathBuf {
    const ACCEPTS: &'static str = "a path";

    fn parse(text: &str) -> Option<Self> {
        Some(text.into())
    }

    fn show(&self) -> String {
        format!("{self:?}")
    }

    // A path need not be Unicode.
    fn parse_os(text: &OsStr) -> Option<Self> {
        Some(
            text.to_str()
                .map_or(text, |text| text.trim().as_ref())
                .into(),
        )
    }
}

impl<T: Value> Value for Option<T> {
    const ACCEPTS: &'static str = T::ACCEPTS;

    fn parse(text: &str) -> Option<Self> {
        T::parse(text).map(Some)
    }

    fn show(&self) -> String {
        self.as_ref().map_or("unset".into(), T::show)
    }

    fn parse_os(text: &OsStr) -> Option<Self> {
        T::parse_os(text).map(Some)
    }
}
