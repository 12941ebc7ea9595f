// The browser's own decoders, held together. Frames wait for their partner, so unlike ones never meet.

import { clamp } from "./matrix.js";

const MOST_WAITING = 3; // a hardware decoder has few frames to lend
const CATCH_UP = 4; // change of speed for each second of lag

/** Resolves at the event, and fails if the video does first. */
function next(video, event) {
  return new Promise((resolve, reject) => {
    video[`on${event}`] = resolve;
    video.onerror = () => reject(video.error);
    if (video.error) reject(video.error);
  });
}

export class Lockstep {
  /** Resolves to null unless this browser can show every clip by itself. */
  static async open(stage, timeline) {
    const lanes = stage.sides
      .map((side, number) => ({ side, number, track: timeline.tracks[number] }))
      .filter(({ track }) => track.moves);
    if (!window.VideoFrame || !lanes.every(({ side }) => side.file.playable && side.fitsTexture)) return null;
    const loads = lanes.map((lane) => {
      lane.video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
      Object.assign(lane.video, { preload: "auto", src: `${lane.side.path}/video` });
      return next(lane.video, "loadeddata");
    });
    await Promise.allSettled(loads);
    // With sound that it can decode, a browser plays on without the picture.
    const decodes = lanes.every(({ video }) => !video.error && video.videoWidth > 0);
    return decodes ? Object.assign(new Lockstep(), { stage, timeline, lanes }) : null;
  }

  set muted(muted) {
    this.lanes[0].video.muted = muted;
  }

  async show(moment) {
    await this.#seek(moment);
    for (const { side, video } of this.lanes) side.showVideo(video, this.stage.isRightEye);
    this.stage.changed();
  }

  /** Play from `moment` until the end or the signal, calling `onMoment` for each one shown. */
  async play(moment, signal, onMoment) {
    await this.#seek(moment);
    if (signal.aborted) return;
    try {
      await new Promise((finish, fail) => {
        signal.onabort = finish;
        for (const lane of this.lanes) {
          const onFrame = (_, { mediaTime }) => {
            lane.callback = lane.video.requestVideoFrameCallback(onFrame);
            this.#hold(lane, mediaTime);
            this.#showNewestPair(onMoment);
            this.#steer();
            if (this.#elapsed(this.lanes[0]) > this.timeline.duration) finish();
          };
          lane.waiting = new Map();
          lane.callback = lane.video.requestVideoFrameCallback(onFrame);
          next(lane.video, "ended").then(finish, fail);
          lane.video.play().catch(fail);
        }
      });
    } finally {
      for (const { video, callback, waiting } of this.lanes) {
        video.cancelVideoFrameCallback(callback);
        video.pause();
        waiting.forEach((frame) => frame.close());
      }
    }
  }

  #seek(moment) {
    const frames = this.timeline.framesOf(moment);
    return Promise.all(
      this.lanes.map(async ({ video, track, number }) => {
        video.currentTime = track.middleOf(frames[number]);
        await next(video, "seeked");
        if (track.frameAt(video.currentTime) !== frames[number]) throw new Error("The video cannot be sought.");
      }),
    );
  }

  #hold({ video, track, waiting }, mediaTime) {
    // The video may have moved on since the callback was due. Where it can, the frame says so itself.
    const frame = new VideoFrame(video);
    const number = track.frameStamped(frame.timestamp / 1e6 || mediaTime);
    waiting.get(number)?.close();
    waiting.set(number, frame);
    if (waiting.size > MOST_WAITING) release(waiting, Math.min(...waiting.keys()));
  }

  #showNewestPair(onMoment) {
    const [{ track, waiting }] = this.lanes;
    for (const leading of [...waiting.keys()].reverse()) {
      const moment = this.timeline.nearest(leading - track.first);
      const frames = this.timeline.framesOf(moment);
      if (!this.lanes.every((lane) => lane.waiting.has(frames[lane.number]))) continue;
      for (const lane of this.lanes) {
        lane.side.showVideo(lane.waiting.get(frames[lane.number]), this.stage.isRightEye);
        // A slower clip's frame may be wanted again, so only the leader's is spent.
        release(lane.waiting, frames[lane.number] - (lane.track === track ? 0 : 1));
      }
      onMoment(moment);
      this.stage.changed();
      return;
    }
  }

  /** The first clip has the sound, so it keeps its speed unless the second falls far behind. */
  #steer() {
    const [first, second] = this.lanes;
    if (!second) return;
    const lag = this.#elapsed(first) - this.#elapsed(second);
    second.video.playbackRate = Math.abs(lag) < 0.004 ? 1 : clamp(1 + CATCH_UP * lag, 0.25, 1.5);
    first.video.playbackRate = lag > 0.1 ? 0.25 : 1;
  }

  #elapsed({ video, track }) {
    return video.currentTime - track.origin;
  }
}

function release(waiting, last) {
  for (const [number, frame] of waiting) {
    if (number > last) continue;
    frame.close();
    waiting.delete(number);
  }
}
