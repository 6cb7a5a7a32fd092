//! HDBSCAN (Campello and others 2015): the clusters that last longest among those of DBSCAN at every radius.

use super::fit::{Doubt, Fit, Method};
use crate::distance::source::space::{Space, with_source};
use crate::error::{Error, Result};
use crate::hierarchy::condensed::{Cluster, Condensed};
use crate::hierarchy::merges::{self, Merge, Merges, number_by_lowest_row};
use crate::hierarchy::spanning::{self, SpanningTree};
use crate::matrix::Weights;
use crate::memory;
use crate::neighbors::gather::needed_weight;
use crate::parallel::Context;

const NOISE: u32 = u32::MAX;
const ROOT: usize = 0;

pub struct Hdbscan {
    pub min_samples: usize,
    pub selection: Selection,
}

/// How flat clusters are chosen from the hierarchy.
#[derive(Clone, Copy)]
pub struct Selection {
    pub min_size: usize,
    pub max_size: Option<usize>,
    /// The leaves of the condensed tree, or else the clusters with the greatest excess of mass.
    pub leaves: bool,
    /// Clusters that part below this height stay one.
    pub epsilon: f64,
    pub allows_root: bool,
}

#[derive(Clone)]
pub struct Model {
    pub merges: Vec<Merge>,
    pub cores: Vec<f64>,
    pub flat: Flat,
}

/// What a selection gives, beside labels.
#[derive(Clone)]
pub struct Flat {
    pub probabilities: Vec<f64>,
    pub outlier_scores: Vec<f64>,
    /// For each label: the distance from its rows within which a new row joins it.
    pub reaches: Vec<f64>,
}

impl Method for Hdbscan {
    type Model = Model;

    fn clusters(&self) -> usize {
        0
    }

    fn pairs(&self, rows: f64) -> f64 {
        2.0 * rows * rows
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit<Model>> {
        let Self { min_samples, selection } = *self;
        let total = weights.0.map_or(space.rows() as f64, |weights| weights.iter().sum());
        if let Some(geometry) = space.geometry() {
            geometry.check_radius(selection.epsilon)?;
        }
        if total < needed_weight(min_samples) {
            space.check(context)?;
            let rows = space.rows();
            let message =
                format!("min_samples={min_samples} is more than the rows weigh: {total:.3} (n_samples={rows})");
            return Err(Error::Invalid(message));
        }
        let SpanningTree { edges, cores } = with_source!(context, space, |source| spanning::of_mutual_reachability(
            context,
            source,
            weights,
            min_samples
        ))?;
        let merges = merges::from_edges(context, &edges)?;
        drop(edges);
        let Fit { model: flat, labels, doubt } =
            selection.flatten(context, Merges::trusted(&merges), &cores, weights)?;
        Ok(Fit { model: Model { merges, cores, flat }, labels, doubt })
    }
}

impl Selection {
    pub fn flatten(&self, context: &Context, merges: Merges, cores: &[f64], weights: Weights) -> Result<Fit<Flat>> {
        let tree = Condensed::new(context, merges, cores, weights, self.min_size)?;
        let owners = self.owners(&tree.clusters)?;
        // The root has no birth, so its rows are those that last to its end, or to epsilon.
        let root_level = if self.epsilon > 0.0 { self.epsilon.recip() } else { tree.clusters[ROOT].death };
        let rows = || tree.last_clusters.iter().map(|&cluster| cluster as usize).zip(tree.levels.iter().copied());

        let owner = |(last, level): (usize, f64)| {
            if owners[last] == ROOT as u32 && level < root_level { NOISE } else { owners[last] }
        };
        let mut labels = memory::collected(rows().map(owner))?;
        let probability = |(&owner, &level): (&u32, &f64)| {
            tree.clusters.get(owner as usize).map_or(0.0, |cluster| (level / cluster.death).min(1.0))
        };
        let probabilities = memory::collected(labels.iter().zip(&tree.levels).map(probability))?;
        let peaks = peaks(&tree.clusters)?;
        let outlier_scores = memory::collected(rows().map(|(last, level)| 1.0 - level / peaks[last]))?;

        let chosen = number_by_lowest_row(&mut labels, tree.clusters.len())?;
        let reach = |&cluster: &u32| match cluster as usize {
            ROOT => root_level.recip(),
            cluster => tree.clusters[cluster].birth_height,
        };
        let reaches = memory::collected(chosen.iter().map(reach))?;
        let doubt = chosen.is_empty().then_some(Doubt::AllNoise);
        Ok(Fit { model: Flat { probabilities, outlier_scores, reaches }, labels, doubt })
    }

    /// For each cluster of the condensed tree: the chosen cluster that it lies in, or noise.
    pub fn owners(&self, clusters: &[Cluster]) -> Result<Vec<u32>> {
        let mut is_chosen = if self.leaves { leaves(clusters)? } else { self.by_excess_of_mass(clusters)? };
        is_chosen[ROOT] &= self.allows_root && clusters[ROOT].weight >= needed_weight(self.min_size);
        // Only the highest of those that are chosen counts, so no others need be unchosen.
        let candidates = highest(clusters, &is_chosen)?;
        is_chosen.iter_mut().enumerate().for_each(|(cluster, chosen)| *chosen = candidates[cluster] == cluster as u32);
        for (cluster, Cluster { parent, birth_height, .. }) in clusters.iter().copied().enumerate().skip(1).rev() {
            if is_chosen[cluster] && birth_height < self.epsilon && (parent != ROOT || self.allows_root) {
                is_chosen[parent] = true;
            }
        }
        highest(clusters, &is_chosen)
    }

    /// Whether each cluster is at least as stable as the best choice among its descendants.
    fn by_excess_of_mass(&self, clusters: &[Cluster]) -> Result<Vec<bool>> {
        let mut below = memory::zeros::<f64>(clusters.len())?;
        let mut is_chosen = memory::filled(false, clusters.len())?;
        for (number, cluster) in clusters.iter().enumerate().rev() {
            let is_small_enough = self.max_size.is_none_or(|most| cluster.weight <= most as f64);
            is_chosen[number] = is_small_enough && cluster.stability >= below[number];
            below[cluster.parent] += if is_chosen[number] { cluster.stability } else { below[number] };
        }
        Ok(is_chosen)
    }
}

fn leaves(clusters: &[Cluster]) -> Result<Vec<bool>> {
    let mut is_leaf = memory::filled(true, clusters.len())?;
    clusters.iter().skip(1).for_each(|cluster| is_leaf[cluster.parent] = false);
    Ok(is_leaf)
}

/// For each cluster: the highest that is chosen among it and its ancestors, or noise.
fn highest(clusters: &[Cluster], is_chosen: &[bool]) -> Result<Vec<u32>> {
    let mut owners = memory::filled(NOISE, clusters.len())?;
    for (number, cluster) in clusters.iter().enumerate() {
        let above = owners[cluster.parent];
        owners[number] = if above == NOISE && is_chosen[number] { number as u32 } else { above };
    }
    Ok(owners)
}

/// The highest level in each cluster or its descendants, against which GLOSH judges its rows.
fn peaks(clusters: &[Cluster]) -> Result<Vec<f64>> {
    let mut peaks = memory::collected(clusters.iter().map(|cluster| cluster.death))?;
    for (number, cluster) in clusters.iter().enumerate().rev() {
        peaks[cluster.parent] = peaks[cluster.parent].max(peaks[number]);
    }
    Ok(peaks)
}
