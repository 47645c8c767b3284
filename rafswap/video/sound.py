"""Carry a video's sound over, in step with its frames."""

from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from rafswap.imaging.videos import unreadable

ENCODERS = {"opus": "libopus"}
RATE = 48_000


class Sound:
    """Each track is copied if the container can hold it, and is otherwise encoded again."""

    def __init__(self, source: InputContainer, output: OutputContainer, codecs: tuple[str, ...], name: str) -> None:
        self.output, self.name, self.time = output, name, float("-inf")
        self.tracks, self.copied = dict[int, Any](), set[int]()
        streams = list(source.streams.audio) if codecs else []
        # An iPhone's spatial sound has no decoder, and comes with a plain track.
        playable = [stream for stream in streams if stream.codec_context is not None]
        if streams and not playable:
            raise unreadable(name, "its sound is of a kind that cannot be decoded, so export it with AAC")
        streams = playable
        for stream in streams:
            track: Any
            if stream.codec_context.codec.canonical_name in codecs:
                track = output.add_stream_from_template(stream)
                self.copied.add(stream.index)
            else:
                layout = "mono" if stream.codec_context.channels == 1 else "stereo"
                track = output.add_stream(ENCODERS.get(codecs[0], codecs[0]), RATE, layout=layout)
                track.codec_context.bit_rate = 160_000
            track.metadata.update({"language": stream.language} if stream.language else {})
            self.tracks[stream.index] = track
        self.packets = self.converted(source.demux(tuple(streams)) if streams else iter([]))

    def converted(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        try:
            for packet in packets:
                assert packet.stream is not None
                track = self.tracks[packet.stream.index]
                if packet.stream.index not in self.copied:
                    for frame in packet.decode():
                        yield from track.encode(frame)
                elif packet.dts is not None:
                    packet.stream = track
                    yield packet
            for index, track in self.tracks.items():
                yield from [] if index in self.copied else track.encode(None)
        except av.FFmpegError as error:
            raise unreadable(self.name, "its sound is cut off or damaged") from error

    def write_until(self, time: float) -> None:
        while self.time < time and (packet := next(self.packets, None)) is not None:
            self.time = float((packet.dts or 0) * packet.time_base)
            self.output.mux(packet)
