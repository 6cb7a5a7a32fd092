//! The ways in which a call can fail. Messages are shown to users as they stand.

use std::fmt;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Flawed(Box<Flaw>),
    #[error("{0}")]
    OutOfMemory(String),
    #[error("the call was interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;

/// A fault at one place in a table. The place is data, so that a caller who knows more can renumber or name it.
#[derive(Debug, Clone, PartialEq)]
pub struct Flaw {
    /// The argument that holds the table, such as "X".
    pub table: &'static str,
    pub row: usize,
    pub place: Place,
    /// What is wrong, as the start of a sentence.
    pub finding: String,
    pub advice: String,
}

/// What a flaw concerns, beside its row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    WholeRow,
    Column(usize),
    /// The distance to this other row of the same table.
    OtherRow(usize),
    /// The distance to this row of a second table.
    Target(usize),
}

impl fmt::Display for Flaw {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { row, finding, advice, .. } = self;
        match self.place {
            Place::WholeRow => write!(out, "{finding} in row {row}; {advice}"),
            Place::Column(column) => write!(out, "{finding} in row {row}, column {column}; {advice}"),
            Place::OtherRow(other) | Place::Target(other) => {
                write!(out, "{finding} for rows {row} and {other}; {advice}")
            }
        }
    }
}

impl Error {
    pub fn flawed<A: Into<String>>(table: &'static str, row: usize, place: Place, finding: String, advice: A) -> Self {
        Self::Flawed(Box::new(Flaw { table, row, place, finding, advice: advice.into() }))
    }

    /// The error of a job on some rows of X, with the numbers that those rows have in the whole.
    pub fn renumbered(mut self, number: impl Fn(usize) -> usize) -> Self {
        if let Self::Flawed(flaw) = &mut self
            && matches!(flaw.table, "X" | "sample_weight")
        {
            flaw.row = number(flaw.row);
            if let Place::OtherRow(other) = &mut flaw.place {
                *other = number(*other);
            }
        }
        self
    }

    /// Whether the input is at fault, so that a job on other input can still succeed.
    pub fn blames_input(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::Flawed(_))
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds. NaN fails any comparison.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
