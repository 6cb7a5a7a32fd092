//! From labels as the user gave them to each row's and each cluster's figures.

use super::{Clusters, check_labels, silhouette};
use crate::distance::space::{Space, with_source};
use crate::error::{Result, ensure};
use crate::parallel::Context;
use crate::score::labels::{Encoded, Labels};

pub struct Report {
    /// The sampled rows, in order, which the next four describe; `None` if they describe all rows.
    pub rows: Option<Vec<u32>>,
    /// 0 for noise.
    pub widths: Vec<f64>,
    /// NaN for noise.
    pub a: Vec<f64>,
    pub b: Vec<f64>,
    pub neighbors: Vec<i64>,
    /// The clusters' labels, which the next two describe.
    pub classes: Vec<i64>,
    pub sizes: Vec<i64>,
    /// Mean widths; NaN for a cluster that the sample missed.
    pub scores: Vec<f64>,
}

impl Report {
    /// `noise` is the label that marks noise. `sample` is a number of rows and a seed.
    pub fn new(
        context: &Context,
        space: Space,
        labels: Labels,
        noise: Option<i64>,
        sample: Option<(usize, u64)>,
    ) -> Result<Self> {
        let Encoded { mut classes, mut codes } = labels.encode(context)?;
        if let Some(gone) = noise.and_then(|noise| classes.binary_search(&noise).ok()) {
            classes.remove(gone);
            ensure!(
                classes.len() >= 2,
                "the score needs at least 2 clusters, but the labels hold {} and noise (-1)",
                classes.len()
            );
            let gone = gone as u32;
            codes
                .iter_mut()
                .for_each(|code| *code = if *code == gone { u32::MAX } else { *code - u32::from(*code > gone) });
        }
        check_labels(codes.len(), classes.len(), space.rows())?;
        let clusters = Clusters::new(&codes, classes.len());
        let sampled = sample.map(|(size, seed)| clusters.sample(size, seed));
        let queries = sampled.as_deref().unwrap_or(&clusters.groups.order);
        let parts = with_source!(context, space, |source| silhouette(context, source, &clusters, queries, None))?;

        let rows = sampled.clone().map(|mut rows| {
            rows.sort_unstable();
            rows
        });
        let len = rows.as_ref().map_or(codes.len(), Vec::len);
        let (mut widths, mut a, mut b) = (vec![0.0; len], vec![f64::NAN; len], vec![f64::NAN; len]);
        let (mut neighbors, mut sums) = (vec![noise.unwrap_or(-1); len], vec![(0.0, 0.0); classes.len()]);
        for (&row, parts) in queries.iter().zip(&parts) {
            let at = rows.as_ref().map_or(row as usize, |rows| rows.partition_point(|&other| other < row));
            (a[at], widths[at]) = clusters.width(row, parts);
            (b[at], neighbors[at]) = (parts.b, classes[parts.neighbor as usize]);
            let (sum, count) = &mut sums[codes[row as usize] as usize];
            (*sum, *count) = (*sum + widths[at], *count + 1.0);
        }
        let sizes = (0..classes.len()).map(|cluster| clusters.size(cluster) as i64).collect();
        let scores = sums.into_iter().map(|(sum, count)| sum / count).collect();
        Ok(Self { rows, widths, a, b, neighbors, classes, sizes, scores })
    }
}
