//! Rows in blocks, as CLARA sees them.

use rustc_hash::FxHashMap;

use super::Blocks;
use super::question::{Answer, Chance, Question};
use super::seeding::draw;
use crate::cluster::centres::Centres;
use crate::cluster::kmedoids::clara::Population;
use crate::cluster::kmedoids::labelling::Labelling;
use crate::cluster::kmedoids::{KMedoids, Outcome, Start};
use crate::cluster::sampling::Drawn;
use crate::distance::geometry::Tables;
use crate::distance::source::space::with_source;
use crate::error::Result;
use crate::matrix::Weights;
use crate::memory;
use crate::parallel::Context;

pub struct RemotePopulation<'a> {
    blocks: &'a Blocks<'a>,
    /// The values of the rows that have been drawn or given.
    fetched: FxHashMap<usize, Vec<f64>>,
}

impl<'a> RemotePopulation<'a> {
    pub fn new(blocks: &'a Blocks<'a>, start: &Start) -> Result<Self> {
        let mut fetched = FxHashMap::default();
        if let Start::Given(rows) = start {
            for (place, &row) in (0..).zip(rows) {
                fetched.insert(row, blocks.sample.gather(&[place])?);
            }
        }
        Ok(Self { blocks, fetched })
    }

    fn values(&self, rows: &[usize]) -> Result<Vec<f64>> {
        memory::joined(&rows.iter().map(|row| &self.fetched[row]).collect::<Vec<_>>())
    }
}

impl Population for RemotePopulation<'_> {
    fn draw(&mut self, _: &Context, count: usize, seed: u64) -> Result<Vec<Drawn>> {
        let rows = draw(self.blocks, Chance::ByWeight, count, seed)?;
        let drawn = rows.iter().map(|row| row.drawn).collect();
        self.fetched.extend(rows.into_iter().map(|row| (row.drawn.row, row.values)));
        Ok(drawn)
    }

    fn search(
        &self,
        context: &Context,
        options: &KMedoids,
        rows: &[usize],
        weights: Weights,
    ) -> Result<(Vec<u32>, Outcome)> {
        let values = self.values(rows)?;
        let found = self.blocks.distance.on(context, Tables::one(self.blocks.table(&values)), |space| {
            with_source!(context, space, |source| options.search(context, source, weights))
        });
        found.map_err(|error| error.renumbered(|place| rows[place]))
    }

    fn label(&self, _: &Context, medoids: &[usize]) -> Result<Labelling> {
        let medoids = Centres::of_rows(self.values(medoids)?, self.blocks.sample.columns());
        match (self.blocks.ask)(Question::Judge { medoids })? {
            Answer::Judge(verdict) => Ok(Labelling { labels: Vec::new(), verdict }),
            _ => unreachable!("the answer is to another question"),
        }
    }
}
