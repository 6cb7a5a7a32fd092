//! The native module: borrows arrays, releases the GIL, calls the core and maps its errors. It keeps no state.

mod arrays;
mod dbscan;
mod distance;
mod fuzzy;
mod groups;
mod kmeans;
mod kmedoids;
mod methods;
mod runtime;
mod scores;
mod som;
mod space;
mod spread;

use pyo3::prelude::*;

#[pymodule(name = "_covey_core")]
mod native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        arrays::{check_weights, transposed},
        dbscan::{CoreIndex, k_distances},
        distance::{check_distances, check_values, nearest, pairwise, two_nearest},
        fuzzy::{fuzzy_objective, memberships},
        groups::{GroupFits, check_groups, fit_groups, group_rows},
        methods::fit,
        runtime::{default_threads, instruction_set},
        scores::{adjusted_information, contingency, dispersion, information, number_rows, pair_counts, silhouette},
        som::{grid_positions, grid_squares},
        spread::{answer, check_rows, clara_sample_size, cluster_sums, coordinates, fit_spread, merge_answers},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        instruction_set()?;
        module.add("SKIPPED", super::groups::SKIPPED)?;
        module.add("PLANE_ROWS", crate::cluster::som::PLANE_ROWS)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
