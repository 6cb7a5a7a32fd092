//! The native module: borrows arrays, releases the GIL, calls the core and maps its errors.

mod arrays;
mod dbscan;
mod distance;
mod errors;
mod fuzzy;
mod groups;
mod hierarchy;
mod kmeans;
mod kmedoids;
mod labels;
mod methods;
mod metric;
mod remote;
mod runtime;
mod score;
mod som;

use pyo3::prelude::*;

use crate::memory::reserve;

#[global_allocator]
static ALLOCATOR: reserve::Allocator = reserve::Allocator;

#[pymodule(name = "_covey_core")]
mod native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        arrays::{check_weights, transposed},
        dbscan::{CoreIndex, Dbscan, DbscanModel, fit_graph, k_distances, predict_given, predict_graph},
        distance::{Cells, Nearest, cells, check_distances, check_rows, check_values, nearest, pairwise},
        errors::FlawError,
        fuzzy::{FuzzyCMeans, FuzzyModel, fuzzy_objective, memberships},
        groups::{GroupFits, check_groups, fit_groups},
        hierarchy::{Agglomerative, AgglomerativeModel, CondensedTree, Hdbscan, HdbscanModel},
        kmeans::{KMeans, KMeansModel, kmeans_plusplus},
        kmedoids::{KMedoids, KMedoidsModel},
        labels::{
            Contingency, Grouping, Information, Numbering, contingency, group_rows, information, number_rows,
            pair_counts,
        },
        methods::{Doubt, Fit, fit},
        metric::{Metric, metric_names},
        remote::{answer, fit_blocks, merge_answers},
        runtime::{Runner, default_threads, force_shortcut, instruction_set},
        score::{Silhouette, cluster_sums, dispersion, silhouette, silhouette_widths},
        som::{Grid, Som, SomModel},
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        instruction_set()?;
        super::reserve::renew()?;
        module.add("SKIPPED", super::groups::SKIPPED)?;
        module.add("PLANE_ROWS", crate::cluster::som::PLANE_ROWS)?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
