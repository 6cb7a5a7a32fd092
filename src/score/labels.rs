//! Integer labels, and their renumbering from zero.

use std::ops::Range;

use super::numbering::Numbering;
use crate::error::{Result, ensure};
use crate::memory;
use crate::parallel::steps;
use crate::parallel::{Context, blocks};
use crate::vectorized;

/// Enough to hide the hand-out of a task, at about a nanosecond for each.
pub const LABELS_PER_TASK: usize = 1 << 16;
/// This many labels stay in the first-level cache between looking for their lowest and for their highest.
const RUN: usize = 1024;
/// A table with a place for every integer in the span beats hashing, up to this many places for each label.
const PLACES_PER_LABEL: u64 = 2;
/// About how many kernel terms a look-up in a hash map costs, ...
const HASH_OVERHEAD: usize = 500;
/// ... and hashing and comparing each byte of its key.
const HASH_COST_PER_BYTE: usize = 8;

#[derive(Clone, Copy)]
pub enum Labels<'a> {
    Short(&'a [i32]),
    Long(&'a [i64]),
}

/// Labels as their ranks among the distinct ones.
pub struct Encoded {
    pub classes: Vec<i64>,
    pub codes: Vec<u32>,
}

/// The code of a row that is in no cluster.
pub const UNCLUSTERED: u32 = u32::MAX;

impl Encoded {
    /// Takes the rows with any of these `labels` out of all clusters.
    pub fn leave_out(&mut self, context: &Context, labels: &[i64]) -> Result<()> {
        for label in labels {
            let Ok(place) = self.classes.binary_search(label) else { continue };
            self.classes.remove(place);
            let gone = place as u32;
            for step in steps::over(context, self.codes.len()) {
                for code in self.codes[step?].iter_mut().filter(|code| **code != UNCLUSTERED) {
                    *code = if *code == gone { UNCLUSTERED } else { *code - u32::from(*code > gone) };
                }
            }
        }
        Ok(())
    }

    /// For a score that looks at so many rows.
    pub fn check_for_score(&self, rows: usize) -> Result<()> {
        let labels = self.codes.len();
        ensure!(labels == rows, "X has {rows} rows but labels has {labels}; their lengths must be equal");
        check_clusters(self.classes.len(), rows, self.codes.contains(&UNCLUSTERED))
    }
}

pub fn check_clusters(clusters: usize, rows: usize, has_noise: bool) -> Result<()> {
    let noise = if has_noise { " and noise" } else { "" };
    ensure!(clusters >= 2, "the score needs at least 2 clusters, but the labels hold {clusters}{noise}");
    ensure!(clusters < rows, "the score needs fewer clusters than rows, but each of the {rows} rows has its own label");
    Ok(())
}

/// The lowest label, and how many integers reach from it to the highest.
#[derive(Clone, Copy)]
pub struct Span {
    pub lowest: i64,
    pub len: u64,
}

#[derive(Clone, Copy)]
struct Extremes {
    lowest: i64,
    highest: i64,
}

impl Extremes {
    const NONE: Self = Self { lowest: i64::MAX, highest: i64::MIN };

    fn join(self, other: Self) -> Self {
        Self { lowest: self.lowest.min(other.lowest), highest: self.highest.max(other.highest) }
    }
}

/// Labels under any numbering that was cheap to find.
struct Numbered {
    /// For each row.
    numbers: Vec<u32>,
    /// Sorted by label.
    classes: Vec<Class>,
    /// All numbers are below this.
    end: usize,
}

#[derive(Clone, Copy)]
struct Class {
    label: i64,
    number: u32,
}

impl Numbered {
    fn into_ranks(self, context: &Context) -> Result<Encoded> {
        let Self { numbers: mut codes, classes, end } = self;
        let are_ranks = classes.iter().zip(0..).all(|(class, rank)| class.number == rank);
        if !are_ranks {
            let mut ranks = memory::zeros::<u32>(end)?;
            for step in steps::over(context, classes.len()) {
                for rank in step? {
                    ranks[classes[rank].number as usize] = rank as u32;
                }
            }
            for step in steps::over(context, codes.len()) {
                for code in &mut codes[step?] {
                    *code = ranks[*code as usize];
                }
            }
        }
        let classes = steps::tabulate(context, classes.len(), |rank| classes[rank].label)?;
        Ok(Encoded { classes, codes })
    }
}

impl<'a> Labels<'a> {
    pub fn count(&self) -> usize {
        match self {
            Self::Short(labels) => labels.len(),
            Self::Long(labels) => labels.len(),
        }
    }

    /// Some of the labels in 64 bits, by way of `buffer` if need be.
    #[inline(always)]
    pub fn read<'b>(&self, rows: Range<usize>, buffer: &'b mut Vec<i64>) -> &'b [i64]
    where
        'a: 'b,
    {
        match *self {
            Self::Long(labels) => &labels[rows],
            Self::Short(labels) => {
                buffer.resize(rows.len(), 0);
                buffer.iter_mut().zip(&labels[rows]).for_each(|(wide, &label)| *wide = label.into());
                buffer
            }
        }
    }

    /// The span of every `step`-th run of labels.
    pub fn span(&self, context: &Context, step: usize) -> Result<Span> {
        let tasks = blocks(self.count(), LABELS_PER_TASK * step);
        let parts = context.map_with(tasks, |buffer, rows| Ok(self.extremes(rows, step, buffer)))?;
        let all = parts.into_iter().reduce(Extremes::join).unwrap_or(Extremes { lowest: 0, highest: 0 });
        Ok(Span { lowest: all.lowest, len: all.highest.abs_diff(all.lowest).saturating_add(1) })
    }

    fn extremes(&self, rows: Range<usize>, step: usize, buffer: &mut Vec<i64>) -> Extremes {
        vectorized!(|_| {
            let Extremes { mut lowest, mut highest } = Extremes::NONE;
            for start in rows.clone().step_by(RUN * step) {
                let labels = self.read(start..rows.end.min(start + RUN), buffer);
                lowest = labels.iter().copied().fold(lowest, i64::min);
                highest = labels.iter().copied().fold(highest, i64::max);
            }
            Extremes { lowest, highest }
        })
    }

    pub fn encode(&self, context: &Context) -> Result<Encoded> {
        let span = self.span(context, 1)?;
        let numbered = if span.len <= PLACES_PER_LABEL * self.count() as u64 {
            self.number_by_offset(context, span)?
        } else {
            self.number_by_appearance(context)?
        };
        numbered.into_ranks(context)
    }

    /// A label's number is how far it lies above the lowest.
    fn number_by_offset(&self, context: &Context, span: Span) -> Result<Numbered> {
        let end = span.len as usize;
        let mut numbers = memory::with_capacity(self.count())?;
        let mut is_used = memory::zeros::<bool>(end)?;
        let mut buffer = Vec::new();
        for step in steps::over(context, self.count()) {
            let rows = step?;
            numbers.extend(self.read(rows.clone(), &mut buffer).iter().map(|&label| (label - span.lowest) as u32));
            for &number in &numbers[rows] {
                is_used[number as usize] = true;
            }
        }
        let mut classes = Vec::new();
        for step in steps::over(context, end) {
            for number in step?.filter(|&number| is_used[number]) {
                memory::push(&mut classes, Class { label: span.lowest + number as i64, number: number as u32 })?;
            }
        }
        Ok(Numbered { numbers, classes, end })
    }

    fn number_by_appearance(&self, context: &Context) -> Result<Numbered> {
        let mut numbering = Numbering::new();
        let mut numbers = memory::zeros(self.count())?;
        let mut buffer = Vec::new();
        for step in steps::over(context, self.count()) {
            let rows = step?;
            for (number, &label) in numbers[rows.clone()].iter_mut().zip(self.read(rows, &mut buffer)) {
                *number = numbering.number(label)?;
            }
        }
        let end = numbering.count();
        let mut unsorted = numbering.entries().map(|(label, number)| Class { label, number });
        let mut classes = memory::with_capacity(end)?;
        for step in steps::over(context, end) {
            classes.extend(unsorted.by_ref().take(step?.len()));
        }
        steps::sort(context, &mut classes, |a: &Class, b| a.label.cmp(&b.label))?;
        Ok(Numbered { numbers, classes, end })
    }
}

/// Labels numbered by their first appearance.
pub struct Appearances {
    /// For each row.
    pub codes: Vec<u32>,
    /// The row where each code first appears.
    pub firsts: Vec<u32>,
}

/// For labels of `label_len` bytes each.
pub fn number_rows(context: &Context, bytes: &[u8], label_len: usize) -> Result<Appearances> {
    let mut numbering = Numbering::new();
    let mut codes = memory::with_capacity(bytes.len() / label_len)?;
    let mut firsts = Vec::new();
    let mut pacer = context.pacer(HASH_OVERHEAD + HASH_COST_PER_BYTE * label_len);
    for (row, label) in bytes.chunks_exact(label_len).enumerate() {
        pacer.step()?;
        let code = numbering.number(label)?;
        if code as usize == firsts.len() {
            memory::push(&mut firsts, row as u32)?;
        }
        codes.push(code);
    }
    Ok(Appearances { codes, firsts })
}
