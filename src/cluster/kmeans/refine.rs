//! Leaves a poor local optimum: merges two clusters that are cheap to merge, and splits one that gains more.
//!
//! The gain of a split is an estimate, so Lloyd's algorithm runs on, and the result is kept only if the inertia fell.

use super::exchange::{Exchange, Merges};
use super::lloyd::Lloyd;
use super::split::{Split, Splitter};
use super::{Model, hartigan};
use crate::cluster::assignment::{Assigner, Assignment};
use crate::cluster::centres::Centres;
use crate::cluster::fit::Fit;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Groups;
use crate::memory;
use crate::parallel::Context;
use crate::random::Random;

/// A round costs about as much as a fit, so it must promise this share of the inertia.
const WORTHWHILE: f64 = 2e-3;
/// Among noisy rows: the tries that may fail in a row. Two are the two kinds of exchange on the best split.
const PATIENCE: usize = 2;
/// A try among noisy rows succeeds if it gains this share of what the mean cluster explains. Less is other noise.
const REAL_GAIN: f64 = 0.02;
/// Among noisy rows, a promise is believed if the merge leaves this share of the split's gain.
const SURE_SHARE: f64 = 0.5;

/// Returns an earlier fit if that was better than the one that `lloyd` ends with.
pub fn refine<T: Float>(
    context: &Context,
    lloyd: &mut Lloyd<T, Assignment<T>>,
    random: &mut Random,
) -> Result<Option<Fit<Model>>> {
    if lloyd.options.clusters < 2 || !lloyd.has_steps_left() {
        return Ok(None);
    }
    if hartigan::is_worthwhile(context, &lloyd.assignment)? {
        return refine_noisy(context, lloyd, random).map(Some);
    }
    while lloyd.has_steps_left() {
        let Some(centres) = promising_centres(&context.quiet(), lloyd, random)? else { break };
        let squares_before = lloyd.squares();
        let before = snapshot(lloyd)?;
        restart(context, lloyd, centres)?;
        if lloyd.squares() >= squares_before {
            return Ok(Some(before));
        }
    }
    Ok(None)
}

/// Each cluster is fitted to the noise in its rows, which hides what an exchange would gain. So exchanges are tried
/// whatever they promise, and single rows move after each.
fn refine_noisy<T: Float>(
    context: &Context,
    lloyd: &mut Lloyd<T, Assignment<T>>,
    random: &mut Random,
) -> Result<Fit<Model>> {
    hartigan::converge(context, lloyd)?;
    let mut best = snapshot(lloyd)?;
    let mut least_squares = lloyd.squares();
    let mut failures = 0;
    while failures < PATIENCE && lloyd.has_steps_left() {
        let real_gain = REAL_GAIN * explained_squares(lloyd) / lloyd.options.clusters as f64;
        let Some(centres) = likely_centres(&context.quiet(), lloyd, failures, random)? else {
            failures += 1;
            continue;
        };
        restart(context, lloyd, centres)?;
        hartigan::converge(context, lloyd)?;
        failures = if lloyd.squares() < least_squares - real_gain { 0 } else { failures + 1 };
        if lloyd.squares() < least_squares {
            best = snapshot(lloyd)?;
            least_squares = lloyd.squares();
        } else if failures < PATIENCE {
            lloyd.centres = best.model.centres.copied()?;
            lloyd.assignment.update(context, &lloyd.centres)?;
        }
    }
    Ok(best)
}

fn explained_squares<T: Float>(lloyd: &Lloyd<T, Assignment<T>>) -> f64 {
    let (between, within) = lloyd.assignment.moments().variance();
    lloyd.squares() * between / within
}

fn snapshot<T: Float>(lloyd: &Lloyd<T, Assignment<T>>) -> Result<Fit<Model>> {
    lloyd.fit(memory::copied(&lloyd.assignment.labels)?)
}

fn restart<T: Float>(context: &Context, lloyd: &mut Lloyd<T, Assignment<T>>, centres: Centres) -> Result<()> {
    lloyd.assignment.update(context, &centres)?;
    lloyd.centres = centres;
    lloyd.converge(context)
}

/// The centres after every exchange that pays, if they pay enough together.
fn promising_centres<T: Float>(
    context: &Context,
    lloyd: &Lloyd<T, Assignment<T>>,
    random: &mut Random,
) -> Result<Option<Centres>> {
    let mut merges = Merges::by_cost(context, lloyd.assignment.moments())?;
    let mut centres = lloyd.centres.copied()?;
    let mut promised = 0.0;
    let is_noisy = hartigan::is_noisy(&lloyd.assignment);
    for split in splits(context, &lloyd.assignment, merges.first_cost(), is_noisy, random)? {
        let offers = merges.elsewhere(&split).into_iter().chain(merges.beside(&split));
        let best = offers.max_by(|a, b| a.promise.total_cmp(&b.promise));
        if let Some(exchange) = best.filter(|exchange| exchange.promise > 0.0) {
            merges.take(&exchange);
            place(lloyd, &exchange, &mut centres);
            promised += exchange.promise;
        }
    }
    Ok((promised > WORTHWHILE * lloyd.squares()).then_some(centres))
}

/// The centres after an exchange for the best split, of another kind after each of the `failures`. Until one fails,
/// all others that promise a gain are made too.
fn likely_centres<T: Float>(
    context: &Context,
    lloyd: &Lloyd<T, Assignment<T>>,
    failures: usize,
    random: &mut Random,
) -> Result<Option<Centres>> {
    let mut merges = Merges::by_likeness(context, lloyd.assignment.moments())?;
    let splits = splits(context, &lloyd.assignment, 0.0, true, random)?;
    let Some((best, others)) = splits.split_first() else { return Ok(None) };
    let Some(first) = (if failures == 0 { merges.elsewhere(best) } else { merges.beside(best) }) else {
        return Ok(None);
    };
    let mut centres = lloyd.centres.copied()?;
    merges.take(&first);
    place(lloyd, &first, &mut centres);
    for split in others.iter().filter(|_| failures == 0) {
        if let Some(exchange) = merges.elsewhere(split).filter(|exchange| exchange.promise > SURE_SHARE * split.gain) {
            merges.take(&exchange);
            place(lloyd, &exchange, &mut centres);
        }
    }
    Ok(Some(centres))
}

fn place<T: Float>(lloyd: &Lloyd<T, Assignment<T>>, exchange: &Exchange, centres: &mut Centres) {
    exchange.means.iter().for_each(|(cluster, mean)| centres.place(lloyd.points, *cluster, mean));
}

/// The splits that could gain more than `least_gain`, best first.
fn splits<T: Float>(
    context: &Context,
    assignment: &Assignment<T>,
    least_gain: f64,
    is_noisy: bool,
    random: &mut Random,
) -> Result<Vec<Split>> {
    let moments = assignment.moments();
    let candidates: Vec<usize> =
        (0..moments.clusters()).filter(|&cluster| moments.scatter(cluster) > least_gain).collect();
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let groups = Groups::new(&assignment.labels, moments.clusters())?;
    let seed = random.seed();
    let splitter = Splitter { assignment, least_gain, is_noisy };
    let splits = context.map_with(candidates, |sample, cluster| {
        splitter.split(context, cluster, groups.members(cluster), &mut Random::new(seed, cluster), sample)
    })?;
    let mut splits: Vec<Split> = splits.into_iter().flatten().collect();
    splits.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok(splits)
}
