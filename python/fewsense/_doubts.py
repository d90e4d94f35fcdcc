"""What to tell users whose readings a design could not believe, or did not recognise."""

from dataclasses import dataclass

import numpy as np

from fewsense import _core


@dataclass
class Doubts:
    """Counts over all the samples of one call or one stream."""

    n_samples: int = 0
    n_unfamiliar: int = 0
    n_with_suspects: int = 0

    def add(self, answers: _core.Answers) -> None:
        familiar = answers.familiar
        self.n_samples += len(familiar)
        self.n_unfamiliar += len(familiar) - int(np.count_nonzero(familiar))
        self.n_with_suspects += int(np.count_nonzero(answers.has_suspect))

    def messages(self) -> list[str]:
        """They hold no figures, so that Python shows each once, however often it is earned."""
        said = []
        # Good data with long tails has a stray reading now and then.
        if self.n_with_suspects > 0.01 * self.n_samples:
            said.append(
                "some readings are impossible, contradict the others or are stuck, and were "
                "decoded as dead; `suspects` names them"
            )
        if self.n_unfamiliar >= max(5, 0.2 * self.n_samples):
            said.append(
                "many samples are unlike those that the design knows, so their answers are unsure. "
                "If the instrument has drifted, recalibrate it on known samples (`recalibrate`, or "
                "`fewsense calibrate`); for whole rows or topics, design again from new rows"
            )
        return said
