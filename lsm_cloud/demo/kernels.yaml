# Written by `make kernels`: each module's kernels, and the types that the demo gives them.
lsm_cloud.demo.terrain:
- [_balance, float64 1 C, float64 1 C, float64 1 C, float64, float64 2 C]
lsm_cloud.distance.segments:
- [_spans, float64 2 C, int64 1 C, int64 1 C, int64]
- [trace, float64 2 C readonly, int64, int64, bool 2 C]
lsm_cloud.geo.painting:
- [mask, float32 2 C, uint8 2 C, float32]
- [_paint, int32 2 C, int64, int64, int32 2 C]
lsm_cloud.distance.transform:
- [outermost, bool 2 C]
- [_envelope, float64 1 C, float64 1 C, int64, int64 1 C]
- [_transform, bool 2 C, float64 1 C, int64, int32 1 C, int32 1 C, float64, float32 2 C]
lsm_cloud.hydrology.depressions:
- [_descend, float32 2 C]
- [_passes, float32 2 C, uint32 2 C]
- [_flood, uint32 2 C, float32 1 C, int32 1 C]
- [raise_cells, float32 2 C, uint32 2 C, float32 1 C]
lsm_cloud.hydrology.flow_graph:
- [basins, uint32 1 C]
lsm_cloud.classing.histogram:
- [_limits, int32 1 C]
- [_count, int32 1 C, int64, int64, int64]
- [_join, int32 1 C, int64 1 C]
- [_count_places, uint16 1 C readonly]
lsm_cloud.terrain.derivatives:
- [gradient, float32 2 C, int64, float64, float32 2 C, float32 2 C]
- [bending, float32 2 C, int64, float64, float32 2 C, float32 2 C, float32 2 C]
- [rates, float32 2 C, float32 2 C, int64, float64, float32 2 C, float32 2 C, float32 2 C]
- [pits_and_peaks, float32 2 C, float32 2 C]
lsm_cloud.terrain.angles:
- [slope, float32 1 C, float32 1 C, float32 1 C]
- [aspect, float32 1 C, float32 1 C, float32 1 C]
lsm_cloud.store.sixteen_bits:
- [to_whole, float32 1 C, float32, int16 1 C]
- [from_whole, int16 1 C readonly, float32, float32 1 C]
- [to_half, float32 1 C, float32, int16 1 C]
- [from_half, int16 1 C readonly, float32, float32 1 C]
lsm_cloud.terrain.curvature:
- [plan, float32 1 C, float32 1 C, float32 1 C, float32 1 C, float32 1 C, float32 1 C]
- [profile, float32 1 C, float32 1 C, float32 1 C, float32 1 C, float32 1 C, float32 1 C]
- [tangential, float32 1 C, float32 1 C, float32 1 C, float32 1 C, float32 1 C, float32 1 C]
- [minimal, float32 1 C, float32 1 C, float32 1 C, float32 1 C, float32 1 C, float32 1 C]
lsm_cloud.terrain.squares:
- [_deviation, float32 2 C, float64, int64, int64, float64, float32 2 C]
- [_mean, float32 2 C, float64, int64, int64, float32 2 C]
lsm_cloud.terrain.discs:
- [_tabulate, float32 2 C, float64, int64, uint32 2 C, uint32 2 C]
- [_mean, float32 2 C, uint32 2 C, uint32 2 C, int64 2 C, int64, int64, float64, int64, float64, float64, float32 2 C]
lsm_cloud.terrain.octagons:
- [_start, float32 1 C, float32 1 C, float32 1 C]
- [_sweep, float32 1 C, int64, int64, int64, int64]
lsm_cloud.terrain.fall_line:
- [_gradients, float32 2 C, float32 2 C, float32 2 C, int64, int64, float64, float32 3 C]
lsm_cloud.terrain.horizons:
- [_scan, float32 2 C, int64, int64, float64, float32 2 C, float32 2 C, float32 2 C]
lsm_cloud.geo.resample:
- [resample, float32 2 C, int64, int64, float64 2 C, float64 2 C, int64, int64, int64, float32 2 C, float32 2 C]
lsm_cloud.insar.stacking:
- [correct, float32 2 C, uint8 2 C, int64, float32 1 C, float32 2 C]
- [_add_up, float32 3 C, uint8 3 C, float32 2 C, int64 2 C, uint64 2 C, float32, float32 3 C]
- [_rates, float64 3 C, float64, float64, float32 3 C]
- [_rates, float32 3 C readonly, float64, float64, float32 3 C]
lsm_cloud.insar.inversion:
- [_invert, {lsm_cloud.insar.inversion.Order: [uint32 1 C, uint32 2 C, uint32 1 C, uint32 1 C, uint32 2 C, uint32 1 C, float32 1 C]}, float32 2 C, uint8 2 C, float64]
lsm_cloud.insar.bridging:
- [_steps_by_cell, float32 2 C, int32 2 C]
- [_carry, float32 2 C, int32 2 C, float64 1 C, float32 2 C, float32 2 C, int64 1 C, float32 2 C, float32 2 C]
lsm_cloud.sampling.draws:
- [mark_landslides, uint8 2 C, int64 1 C, int64 1 C, float64]
- [_hash_all, int64 1 C, int64 1 C, uint64, bool, float64 1 C]
- [_keep_below, bool 2 C, int64, int64, uint64, bool, float64]
lsm_cloud.classing.classes:
- [_index, float32 1 C readonly, float32 1 C, int64, int64, uint16 1 C]
lsm_cloud.screening.class_counts:
- [_measure_strata, uint32 1 C, int64 1 C, int64 1 C]
- [_cross, uint32 1 C, uint16 1 C, uint16 1 C readonly, int64 2 C]
lsm_cloud.screening.moments:
- [_sum_blocks, float32 2 C, float64 1 C, float64 1 C, int64 3 C, int64 3 C]
lsm_cloud.models.fitting.forest:
- [_grow, uint8 2 C, float32 2 C, uint32 2 C, float64 2 C, bool 1 C, float64]
lsm_cloud.models.kernels.bit_trees:
- [add_small_trees, float32 2 C, float32 2 C, uint32 2 C, int64 1 C, int64, float64 2 C, float64 1 C]
lsm_cloud.models.kernels.curves:
- [_add_pieces, float32 2 C, int64 1 C, float64 2 C, float64 1 C]
lsm_cloud.validation.uncertainty:
- [_deviation, float32 2 C, float32 1 C, float32 2 C, uint64 1 C, float32, float32, float32 1 C]
lsm_cloud.validation.applicability:
- [_nearest, float32 2 C, float32 1 C, float32 2 C, float32, float32 1 C]
lsm_cloud.runout.energy:
- [ways_down, float32 2 C, float32]
- [run, {lsm_cloud.runout.energy.Terrain: [float32 1 C, float32 1 C, uint16 1 C, int64, float64, float64 2 C, uint32 1 C, float64]}, float64, float64, int64 1 C, int64 1 C, float64 1 C, float64 1 C]
- [ways_taken, {lsm_cloud.runout.energy.Terrain: [float32 1 C, float32 1 C, uint16 1 C, int64, float64, float64 2 C, uint32 1 C, float64]}, float64 1 C, float64]
lsm_cloud.hydrology.spreading:
- [donors_of, uint8 2 C]
- [_upslope, uint8 1 C, int64, int64 1 C]
- [_spread, float32 2 C, uint8 1 C, uint8 1 C, uint8 1 C, float64 1 C, float64]
lsm_cloud.planning.generalising:
- [_vote, uint8 2 C, int64, int64 2 C, int64 2 C, int64 2 C, uint8 2 C]
lsm_cloud.planning.sieve:
- [_label, uint8 1 C, int64, int32 1 C, int32 1 C]
- [_sieve, uint8 1 C, int64, int32 1 C, int32 1 C, int64 1 C, int64 2 C, int64 1 C]
lsm_cloud.planning.growing:
- [_grow, uint8 1 C, uint8 1 C, bool 1 C, int32 1 C, int32 1 C, int32 1 C, int64 1 C, int64, int64, int64]
