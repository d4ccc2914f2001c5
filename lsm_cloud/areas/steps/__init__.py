"""Results by region and district, and what each zone exposes."""

from lsm_cloud.areas.steps.exposure import plan_exposure, sum_exposure
from lsm_cloud.areas.steps.named import named_areas, region_layer, summarise

__all__ = ["named_areas", "plan_exposure", "region_layer", "sum_exposure", "summarise"]
