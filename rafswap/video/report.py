"""What is worth saying about a whole video, from what its keyframes said."""

from collections import Counter, defaultdict

from rafswap.video.keyframes import Keyframe

USUAL = 1 / 3  # the share of a person's keyframes from which their warning is the video's
MOST_STRETCHES = 8  # that are named


class Report:
    def __init__(self) -> None:
        self.edits, self.said = Counter[int](), Counter[tuple[int, str]]()
        self.gaps, self.edited_at = defaultdict[int, list[tuple[float, float]]](list), dict[int, float]()
        self.time = 0.0

    def add(self, keyframe: Keyframe, time: float) -> None:
        for number, key in keyframe.edits.items():
            if self.edited_at.get(number, -1) < self.time and time > 0:
                self.gaps[number].append((self.edited_at.get(number, 0), time))
            self.edited_at[number] = time
            self.edits[number] += 1
            self.said.update((number, warning) for warning in set(key.warnings))
        self.time = time

    def warnings(self) -> list[str]:
        found = [warning for (number, warning), count in self.said.items() if count >= USUAL * self.edits[number]]
        for number, last in sorted(self.edited_at.items()):
            if gaps := self.gaps[number] + [(last, self.time)] * (last < self.time):
                named = ", ".join(f"from {start:.1f} s to {end:.1f} s" for start, end in gaps[:MOST_STRETCHES])
                more = f" and {len(gaps) - MOST_STRETCHES} more times" * (len(gaps) > MOST_STRETCHES)
                found.append(f"Face {number} is out of sight or too hidden {named}{more}, so it is not edited there.")
        return list(dict.fromkeys(found))
