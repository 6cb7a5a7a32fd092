//! Integer labels, and their renumbering from zero.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::parallel::{Context, blocks};
use crate::vectorized;

pub const LABELS_PER_TASK: usize = 1 << 16;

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

/// The lowest label, and how many integers reach from it to the highest.
#[derive(Clone, Copy)]
pub struct Span {
    pub lowest: i64,
    pub len: u64,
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

    /// The span of every `step`-th run of 1,024 labels.
    pub fn span(&self, context: &Context, step: usize) -> Result<Span> {
        let ends = context.map_with(blocks(self.count(), LABELS_PER_TASK * step), |buffer, rows| {
            let (mut low, mut high) = (i64::MAX, i64::MIN);
            vectorized!(|_| for start in rows.clone().step_by(1024 * step) {
                let labels = self.read(start..rows.end.min(start + 1024), buffer).iter().copied();
                (low, high) = (labels.clone().fold(low, i64::min), labels.fold(high, i64::max));
            });
            Ok((low, high))
        })?;
        let (lowest, highest) = ends.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        Ok(Span { lowest, len: highest.abs_diff(lowest).saturating_add(1) })
    }

    pub fn encode(&self, context: &Context) -> Result<Encoded> {
        let Span { lowest, len } = self.span(context, 1)?;
        // First any numbering that is cheap to find, with the label and use of each number; then the ranks.
        let (mut codes, mut buffer) = (Vec::with_capacity(self.count()), Vec::new());
        let mut seen: Vec<(i64, u32)>;
        let numbers;
        if len <= 2 * self.count() as u64 {
            let mut used = vec![false; len as usize];
            for rows in blocks(self.count(), LABELS_PER_TASK) {
                codes.extend(self.read(rows, &mut buffer).iter().map(|&label| (label - lowest) as u32));
            }
            codes.iter().for_each(|&code| used[code as usize] = true);
            seen =
                (0..len).filter(|&code| used[code as usize]).map(|code| (lowest + code as i64, code as u32)).collect();
            numbers = used.len();
        } else {
            let mut known = FxHashMap::default();
            for rows in blocks(self.count(), LABELS_PER_TASK) {
                context.check()?;
                codes.extend(self.read(rows, &mut buffer).iter().map(|&label| {
                    let next = known.len() as u32;
                    *known.entry(label).or_insert(next)
                }));
            }
            seen = known.into_iter().collect();
            seen.sort_unstable();
            numbers = seen.len();
        }
        if seen.iter().zip(0..).any(|(&(_, number), rank)| number != rank) {
            let mut ranks = vec![0; numbers];
            seen.iter().zip(0..).for_each(|(&(_, number), rank)| ranks[number as usize] = rank);
            codes.iter_mut().for_each(|code| *code = ranks[*code as usize]);
        }
        Ok(Encoded { classes: seen.into_iter().map(|(label, _)| label).collect(), codes })
    }
}

/// Numbers labels of `width` bytes by their first appearance. Returns the numbers, and where each first appears.
pub fn number_rows(context: &Context, bytes: &[u8], width: usize) -> Result<(Vec<u32>, Vec<u32>)> {
    let (mut known, mut codes, mut firsts) =
        (FxHashMap::default(), Vec::with_capacity(bytes.len() / width), Vec::new());
    for block in bytes.chunks(width * LABELS_PER_TASK) {
        context.check()?;
        for label in block.chunks_exact(width) {
            codes.push(*known.entry(label).or_insert_with(|| {
                firsts.push(codes.len() as u32);
                firsts.len() as u32 - 1
            }));
        }
    }
    Ok((codes, firsts))
}
