"""The thresholds by which faces are found, told apart and judged. A pair is (starts, complete) or (least, most)."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class TrackingConfig:
    """For videos. Cosines are the bundled encoder's, between a face and all that was seen of a person."""

    same_cosine: float = 0.42  # from which a face is that person's
    continuity: float = 0.3  # added to it where the person just was
    sure_cosine: float = 0.55  # from which two people who were never seen together are one
    memory_seconds: float = 1  # for which a lost person's place counts
    false_alarm_seconds: float = 1  # for which a detection that was no face is not tried again
    clear_agreement: float = 0.5  # the least with which a face is someone new, or adds to what is known of a person
    pose_hysteresis: float = 0.12  # the change in a sine of the pose after which a source's view is chosen again
    steadiness: float = 0.4  # the share of a keyframe's edit that is the last one's
    unexplained_share: float = 0.06  # of an edit that optical flow cannot place, from which a keyframe is added
    most_detour: float = 0.25  # crop sides by which a face may leave the straight way between two keyframes


@dataclass(frozen=True)
class AnalysisConfig:
    tracking: TrackingConfig = field(default_factory=TrackingConfig)
    detection_score: float = 0.5
    crop_size: tuple[int, int] = (256, 640)  # pixels, between which a face's crop has the photo's resolution

    # Agreement, from 0 to 1, is how far the parser sees eyes or brows, and lips, where the landmarks have them.
    hopeless_agreement: float = 0.05  # below it, refinement stops
    plausible_agreement: float = 0.3  # below it, a detection is a false alarm
    sure_agreement: float = 0.75  # below it, landmarks that converged slowly are tried the other ways up
    least_face_share: float = 0.3  # of the outline that is parsed as face, for any agreement
    least_head_share: float = 0.06  # of a head crop's middle that is parsed as face, for its landmarks to be refined
    converged_motion: float = 0.01  # crop sides that landmarks move in their last pass
    most_passes: int = 4

    same_face_distance: float = 0.14  # between two head crops, in sides of the larger
    same_face_size: float = 0.5  # the smaller crop's side over the larger's
    patch_size: float = 0.7  # a detection under this share of a known head's side may be a patch of it
    patch_claim: float = 0.4  # and is one, if that face claims its middle so strongly
    overlap_distance: float = 0.4  # face crop sides, within which two faces may be one
    shared_feature_distance: float = 0.06  # face crop sides between their irises, noses or mouths
    rival_size: float = 0.75  # a detection over this share of the largest head's side may turn out larger
    settled_size: float = 28  # pixels: in a pass that shows a face so large, no larger one was too small to see
    close_size: float = 160  # pixels: a further face that a pass shows larger than this needs `sure_agreement`
    neighbour_claim: float = 0.25  # the least with which another face owns a pixel

    occlusion_probability: float = 0.4  # from which Gs overrules the parser: a painted hand is the worse mistake
    glasses_probability: float = 0.5  # the mean under the eyes, from which glasses are worn
    glasses_extent: float = 0.15  # the probability out to which worn glasses reach


@dataclass(frozen=True)
class WarningConfig:
    profile_yaw: float = 45  # degrees. The mesh understates a full profile
    yaw_excess: float = 22  # degrees by which a source is turned further than its target
    pitch_gap: float = 20  # degrees between the two
    mouth_excess: float = 0.33  # eye spans by which a target's mouth is further open than its source's
    least_visible: float = 0.6  # of the face's outline
    size_ratio: float = 2.5  # the target's eye span over the source's
    hard_light: float = 0.04  # the `hardness` of a source's light
    other_source: float = 0.5  # the share of the largest face's size from which another might have been meant
    glasses_share: float = 0.3  # of the eyes
