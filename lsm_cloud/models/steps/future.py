"""The test on later landslides, which a study with dates gets without asking."""

from collections.abc import Iterator

from lsm_cloud.engine.job import Facts, Job
from lsm_cloud.engine.step import Step
from lsm_cloud.store import Artefact
from lsm_cloud.validation.dates import FEWEST_EARLIER, FEWEST_LATER, dividing_day, main_event
from lsm_cloud.validation.samples import Samples


class LandslideDates(Step[Artefact]):
    """Its facts give the `day` from which landslides are tested, and words on a main `event`."""

    samples: Samples
    given: str | None
    """The study's own `validation.date`."""
    chosen_factors: bool
    """Whether the landslides decided which factors the models use."""

    def make(self, job: Job, artefact: Artefact) -> Facts:
        dates = self.samples.tested_landslides().groupby("site")["date"].first()
        day = self.given or (None if self.chosen_factors else dividing_day(dates))
        return {"day": day, "dated": dates.count(), "event": main_event(dates)}

    def notes(self, artefact: Artefact) -> Iterator[str]:
        facts = artefact.facts
        if facts["event"]:
            yield facts["event"]
        if facts["dated"] and not facts["day"]:
            reason = (
                "they helped to choose the factors (`screening.use`)"
                if self.chosen_factors
                else f"no day between events has {FEWEST_EARLIER} dated landslides before it and "
                f"{FEWEST_LATER} after"
            )
            yield f"The models were not tested on later landslides, since {reason}."
