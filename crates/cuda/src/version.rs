//! CUDA releases and GPU generations, and which go together.
//!
//! The tables follow the CUPTI release notes and the CUDA compatibility guide.

use std::fmt;

/// A release of CUDA, such as 12.8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    /// The first number.
    pub major: u32,
    /// The second, where it is known: `libcupti.so.12` does not say.
    pub minor: Option<u32>,
}

/// A GPU's compute capability, major and minor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Capability(pub u32, pub u32);

/// Toolkits name the library by year, as in `libcupti.so.2025.3.1`.
const BY_YEAR: &[((u32, u32), Release)] = &[
    ((2020, 1), Release::new(11, 0)),
    ((2020, 2), Release::new(11, 1)),
    ((2020, 3), Release::new(11, 2)),
    ((2021, 1), Release::new(11, 3)),
    ((2021, 2), Release::new(11, 4)),
    ((2021, 3), Release::new(11, 5)),
    ((2022, 1), Release::new(11, 6)),
    ((2022, 2), Release::new(11, 7)),
    ((2022, 3), Release::new(11, 8)),
    ((2022, 4), Release::new(12, 0)),
    ((2023, 1), Release::new(12, 1)),
    ((2023, 2), Release::new(12, 2)),
    ((2023, 3), Release::new(12, 3)),
    ((2024, 1), Release::new(12, 4)),
    ((2024, 2), Release::new(12, 5)),
    ((2024, 3), Release::new(12, 6)),
    ((2025, 1), Release::new(12, 8)),
    ((2025, 2), Release::new(12, 9)),
    ((2025, 3), Release::new(13, 0)),
    ((2025, 4), Release::new(13, 1)),
    ((2026, 1), Release::new(13, 2)),
    ((2026, 2), Release::new(13, 3)),
    ((2026, 3), Release::new(13, 4)),
    ((2026, 4), Release::new(13, 5)),
];

impl Release {
    /// The oldest CUPTI whose records we can read, which is JetPack 5's.
    pub const OLDEST_CUPTI: Self = Self::new(11, 4);

    /// The release `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor: Some(minor) }
    }

    /// From the number that `cuDriverGetVersion` gives, such as 12080.
    pub fn from_driver(version: u32) -> Self {
        Self::new(version / 1000, version % 1000 / 10)
    }

    /// From a version such as `12`, `12.8.90` or `2025.1.1`.
    pub(crate) fn parse(version: &str) -> Option<Self> {
        let mut numbers = version.split('.').map_while(|number| number.parse().ok());
        match (numbers.next()?, numbers.next()) {
            (year @ 2000.., release) => BY_YEAR
                .iter()
                .find(|(name, _)| Some(*name) == release.map(|n| (year, n)))
                .map(|&(_, cuda)| cuda),
            (major, minor) => Some(Self { major, minor }),
        }
    }

    /// Whether this is known to come before `other`.
    pub fn is_before(self, other: Self) -> bool {
        Self { minor: self.minor.or(Some(u32::MAX)), ..self } < other
    }
}

impl Capability {
    /// The first CUPTI that knows this GPU.
    pub fn oldest_cupti(self) -> Release {
        match self {
            Self(11, _) => Release::new(13, 0),
            Self(10.., _) => Release::new(12, 8),
            Self(9, _) | Self(8, 9..) => Release::new(11, 8),
            _ => Release::OLDEST_CUPTI,
        }
    }

    /// The last major version of CUPTI that knows this GPU, if it has been dropped.
    pub fn last_cupti_major(self) -> Option<u32> {
        match self {
            Self(..5, _) => Some(11),
            Self(..7, _) | Self(7, ..5) => Some(12),
            _ => None,
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.minor {
            Some(minor) => write!(f, "{}.{minor}", self.major),
            None => write!(f, "{}.x", self.major),
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_in_each_of_their_spellings() {
        let parse = |text| Release::parse(text).map(|release| release.to_string());
        assert_eq!(parse("12").as_deref(), Some("12.x"));
        assert_eq!(parse("11.8").as_deref(), Some("11.8"));
        assert_eq!(parse("12.8.90.dist-info").as_deref(), Some("12.8"));
        assert_eq!(parse("2025.3.1").as_deref(), Some("13.0"));
        assert_eq!(parse("2031.1.0"), None);
        assert_eq!(parse("bak"), None);
    }

    #[test]
    fn an_unknown_minor_gets_the_benefit_of_the_doubt() {
        let twelve = Release::parse("12").unwrap();
        assert!(!twelve.is_before(Release::new(12, 8)));
        assert!(twelve.is_before(Release::new(13, 0)));
    }
}
