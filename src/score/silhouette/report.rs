//! From labels as the user gave them to each row's and each cluster's figures.

use super::{Clusters, Parts, silhouette};
use crate::distance::source::space::{Space, with_source};
use crate::error::Result;
use crate::memory;
use crate::parallel::Context;
use crate::parallel::steps;
use crate::score::labels::{Encoded, Labels};

pub struct Report {
    /// The sampled rows, in order, which the next four describe; `None` if they describe all rows.
    pub rows: Option<Vec<u32>>,
    /// 0 for noise.
    pub widths: Vec<f64>,
    /// NaN for noise.
    pub a: Vec<f64>,
    pub b: Vec<f64>,
    /// -1 for noise.
    pub neighbors: Vec<i64>,
    /// The clusters' labels, which the next two describe.
    pub classes: Vec<i64>,
    pub sizes: Vec<i64>,
    /// Mean widths; NaN for a cluster that the sample missed.
    pub scores: Vec<f64>,
}

impl Report {
    /// `noise` holds the labels of rows that are in no cluster. `sample` is a number of rows and a seed.
    pub fn new(
        context: &Context,
        space: Space,
        labels: Labels,
        noise: &[i64],
        sample: Option<(usize, u64)>,
    ) -> Result<Self> {
        let mut encoded = labels.encode(context)?;
        encoded.leave_out(context, noise)?;
        encoded.check_for_score(space.rows())?;
        let Encoded { classes, codes } = encoded;
        let clusters = Clusters::new(&codes, classes.len())?;
        let sampled = sample.map(|(size, seed)| clusters.sample(size, seed)).transpose()?;
        let queries = sampled.as_deref().unwrap_or(&clusters.groups.order);
        let parts = with_source!(context, space, |source| silhouette(context, source, &clusters, queries, None))?;

        let rows = sampled.as_deref().map(|sampled| in_row_order(context, sampled)).transpose()?;
        let mut report = Self::of_noise(context, &clusters, rows, classes)?;
        report.record(context, &clusters, queries, &parts)?;
        Ok(report)
    }

    /// A report in which every row is still noise.
    fn of_noise(context: &Context, clusters: &Clusters, rows: Option<Vec<u32>>, classes: Vec<i64>) -> Result<Self> {
        let len = rows.as_ref().map_or(clusters.labels.len(), Vec::len);
        Ok(Self {
            rows,
            widths: memory::zeros(len)?,
            a: steps::filled(context, f64::NAN, len)?,
            b: steps::filled(context, f64::NAN, len)?,
            neighbors: steps::filled(context, -1, len)?,
            sizes: steps::tabulate(context, classes.len(), |cluster| clusters.size(cluster) as i64)?,
            scores: memory::zeros(classes.len())?,
            classes,
        })
    }

    /// Fills in the figures of all `queries`, and the scores that follow from them.
    fn record(&mut self, context: &Context, clusters: &Clusters, queries: &[u32], parts: &[Parts]) -> Result<()> {
        let mut counts = memory::zeros::<f64>(self.classes.len())?;
        for step in steps::over(context, queries.len()) {
            for query in step? {
                let parts = parts[query];
                let cluster = clusters.of(queries[query]);
                let size = clusters.size(cluster);
                let place = self.place_of(queries[query]);
                self.widths[place] = parts.width(size);
                self.a[place] = parts.a(size);
                self.b[place] = parts.b;
                self.neighbors[place] = self.classes[parts.neighbor as usize];
                self.scores[cluster] += self.widths[place];
                counts[cluster] += 1.0;
            }
        }
        for (score, count) in self.scores.iter_mut().zip(counts) {
            *score /= count;
        }
        Ok(())
    }

    /// Where a row's figures stand.
    fn place_of(&self, row: u32) -> usize {
        self.rows.as_ref().map_or(row as usize, |rows| rows.partition_point(|&other| other < row))
    }
}

fn in_row_order(context: &Context, rows: &[u32]) -> Result<Vec<u32>> {
    let mut rows = memory::copied(rows)?;
    steps::sort(context, &mut rows, u32::cmp)?;
    Ok(rows)
}
