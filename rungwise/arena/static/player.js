// Plays several videos in step. The longest is the clock, and the others hold their last frame.

const SPEEDS = [1, 2, 4, 0.5];
const DRIFT_S = 0.08;
const REST_AT_END_MS = 1500;

export class Player {
  videos = [];
  isPlaying = true;
  speed = 1;
  #endedAt = null;

  constructor(onChange) {
    const tick = (now) => {
      if (this.videos.length) {
        this.#keepInStep(now);
        onChange(this);
      }
      requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
  }

  // `clips` pairs each video element with its blob. Nothing starts until all can.
  async load(clips) {
    this.unload();
    await Promise.all(clips.map(([video, blob]) => new Promise((resolve, reject) => {
      video.onloadeddata = resolve;
      video.onerror = () => reject(new Error("This browser cannot play H.264 video. Try another."));
      video.src = URL.createObjectURL(blob);
    })));
    this.videos = clips.map(([video]) => video).sort((one, other) => other.duration - one.duration);
    this.isPlaying = true;
  }

  unload() {
    for (const video of this.videos.splice(0)) {
      URL.revokeObjectURL(video.src);
      video.removeAttribute("src");
      video.load();
    }
  }

  get time() { return this.videos[0]?.currentTime ?? 0; }
  get duration() { return this.videos[0]?.duration ?? 0; }

  seek(time) {
    for (const video of this.videos) video.currentTime = Math.min(Math.max(time, 0), video.duration);
  }

  step(seconds) {
    this.isPlaying = false;
    this.seek(this.time + seconds);
  }

  toggle() { this.isPlaying = !this.isPlaying; }
  nextSpeed() { this.speed = SPEEDS[(SPEEDS.indexOf(this.speed) + 1) % SPEEDS.length]; }

  #keepInStep(now) {
    this.#endedAt = this.isPlaying && this.videos[0].ended ? this.#endedAt ?? now : null;
    if (this.#endedAt !== null && now - this.#endedAt > REST_AT_END_MS) this.seek(0);
    // While one is seeking the others wait, or a slow machine would never catch up.
    const isSeeking = this.videos.some((video) => video.seeking);
    for (const video of this.videos) {
      const due = Math.min(this.time, video.duration);
      const shouldPlay = this.isPlaying && !isSeeking && due < video.duration && !video.ended;
      const allowed = this.isPlaying ? DRIFT_S * Math.max(this.speed, 1) : 0.01;
      if (video.playbackRate !== this.speed) video.playbackRate = this.speed;
      if (!isSeeking && Math.abs(video.currentTime - due) > allowed) video.currentTime = due;
      // A pause that overtakes it rejects the promise.
      if (shouldPlay && video.paused) video.play().catch(() => {});
      if (!shouldPlay && !video.paused) video.pause();
    }
  }
}
