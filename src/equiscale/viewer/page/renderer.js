// All that touches WebGL: textures, and drawing them on their surfaces.

import { multiply } from "./matrix.js";
import { FRAGMENT, VERTEX } from "./shaders.js";

const WHOLE = [0, 0, 1, 1];
const BACKDROP = [0, 0, 0, 1];

/** A texture, and the surface it lies on. Without a surface it is not drawn. */
class Layer {
  surface = null;

  constructor(gl) {
    this.gl = gl;
    this.texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, this.texture);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
  }

  /** `bytes` are rows of RGB. */
  setPixels({ bytes, width, height }, surface) {
    const { gl } = this;
    gl.bindTexture(gl.TEXTURE_2D, this.texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB, width, height, 0, gl.RGB, gl.UNSIGNED_BYTE, bytes);
    Object.assign(this, { width, height, surface, region: WHOLE });
  }

  /** `region` is the part of the frame to show, which has `width` by `height` pixels. */
  setVideo(frame, { region, width, height }, surface) {
    const { gl } = this;
    gl.bindTexture(gl.TEXTURE_2D, this.texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, frame);
    Object.assign(this, { width, height, surface, region });
  }

  /** Pixels to a radian. */
  get density() {
    return Math.max(this.width / this.surface.across, this.height / this.surface.down);
  }
}

export class Renderer {
  #uniforms = {};

  constructor(canvas) {
    const options = { alpha: false, antialias: false, depth: false, preserveDrawingBuffer: true };
    const gl = canvas.getContext("webgl2", options);
    if (!gl) {
      throw new Error(
        "The viewer needs WebGL 2, which this browser lacks or has switched off. Turn on its graphics " +
          "acceleration, try another browser, or write single views with “equiscale render”.",
      );
    }
    this.gl = gl;
    this.textureLimit = gl.getParameter(gl.MAX_TEXTURE_SIZE);
    const program = link(gl);
    for (let i = 0; i < gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS); i++) {
      const { name } = gl.getActiveUniform(program, i);
      this.#uniforms[name] = gl.getUniformLocation(program, name);
    }
    gl.useProgram(program);
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    gl.clearColor(...BACKDROP);
    gl.enable(gl.SCISSOR_TEST);
  }

  newLayer() {
    return new Layer(this.gl);
  }

  /** Draw `layers`, last on top, into the columns from `left` up to `right`. */
  draw(layers, rays, pixelAngle, left, right) {
    const { gl } = this;
    const { width, height } = gl.canvas;
    const at = this.#uniforms;
    gl.viewport(0, 0, width, height);
    gl.scissor(left, 0, right - left, height);
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.uniform2f(at.viewSize, width, height);
    for (const layer of layers.filter(({ surface }) => surface)) {
      const { surface } = layer;
      gl.bindTexture(gl.TEXTURE_2D, layer.texture);
      gl.uniform4fv(at.region, layer.region);
      gl.uniformMatrix3fv(at.rays, true, multiply(surface.facing, rays));
      gl.uniform4f(at.bounds, (surface.west + surface.east) / 2, surface.north, surface.across, surface.down);
      gl.uniform1i(at.spherical, surface.isSpherical);
      gl.uniform3i(at.continues, surface.wraps, surface.hasNorthPole, surface.hasSouthPole);
      gl.uniform1f(at.shrink, layer.density * pixelAngle);
      gl.drawArrays(gl.TRIANGLES, 0, 3);
    }
  }
}

function link(gl) {
  const program = gl.createProgram();
  for (const [kind, text] of [
    [gl.VERTEX_SHADER, VERTEX],
    [gl.FRAGMENT_SHADER, FRAGMENT],
  ]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, text);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
    const reason = gl.getProgramInfoLog(program);
    throw new Error(`The graphics driver refused the viewer’s shader (${reason}). Try another browser.`);
  }
  return program;
}
