//! An assignment of rows in blocks, which is worked out afresh for every question.

use super::Blocks;
use super::question::{Answer, Assigned, Question};
use crate::cluster::assignment::{Assigner, Change, Stray, squared_moves};
use crate::cluster::centres::{Centres, NO_DIRECTION, coordinates_of};
use crate::distance::geometry::Points;
use crate::error::{Result, ensure};
use crate::matrix::Matrix;
use crate::moments::Moments;
use crate::parallel::Context;

pub struct RemoteAssignment<'a> {
    blocks: &'a Blocks<'a>,
    points: &'a Points<'a, f64>,
    centres: Centres,
    coordinates: Vec<f64>,
    found: Assigned,
}

impl<'a> RemoteAssignment<'a> {
    /// `points` are rows like those of the blocks.
    pub fn new(blocks: &'a Blocks<'a>, points: &'a Points<'a, f64>, centres: &Centres) -> Result<Self> {
        let coordinates = coordinates_of(points, centres.table())?;
        Ok(Self { blocks, points, centres: centres.copied()?, coordinates, found: assign(blocks, centres, &[], 0)? })
    }

    pub fn blank_weight(&self) -> f64 {
        self.found.blank_weight
    }

    /// Of each cluster.
    pub fn weights(&self) -> Vec<f64> {
        (0..self.centres.count()).map(|cluster| self.found.moments.weight(cluster)).collect()
    }
}

fn assign(blocks: &Blocks, centres: &Centres, forced: &[(usize, u32)], strays: usize) -> Result<Assigned> {
    let question = Question::Assign { centres: centres.copied()?, forced: forced.to_vec(), strays };
    let Answer::Assign(found) = (blocks.ask)(question)? else { unreachable!("the answer is to another question") };
    ensure!(found.moments.weight(found.moments.heaviest()) > 0.0, "{NO_DIRECTION}");
    Ok(found)
}

impl Assigner for RemoteAssignment<'_> {
    fn centres(&self) -> Matrix<'_, f64> {
        Matrix::new(&self.coordinates, self.points.measure().depth)
    }

    fn moments(&self) -> &Moments {
        &self.found.moments
    }

    fn update(&mut self, _: &Context, centres: &Centres) -> Result<Change> {
        let before = std::mem::replace(self, Self::new(self.blocks, self.points, centres)?);
        Ok(Change {
            any_row_moved: before.found.fingerprint != self.found.fingerprint,
            shift: squared_moves(before.centres(), self.centres())?.iter().sum(),
        })
    }

    fn strays(&self, _: &Context, count: usize) -> Result<Vec<Stray>> {
        Ok(assign(self.blocks, &self.centres, &[], count)?.strays)
    }

    fn force(&mut self, _: &Context, moves: &[(usize, u32)]) -> Result<()> {
        self.found = assign(self.blocks, &self.centres, moves, 0)?;
        Ok(())
    }
}
