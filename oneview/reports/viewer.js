// A small WebGL viewer for the GLB files that oneview writes: triangles with a colour or one texture, and y up.

const VERTEX_SHADER = `#version 300 es
layout(location = 0) in vec3 position;
layout(location = 1) in vec2 uv;
uniform vec4 sphere;  // the centre and the radius of all that is shown
uniform vec4 camera;  // yaw, pitch, zoom, and the picture's height over its width
uniform float lift;   // towards the camera, which keeps lines in front of their faces
out vec3 place;
out vec2 onTexture;
vec2 turned(vec2 p, float angle) { return mat2(cos(angle), sin(angle), -sin(angle), cos(angle)) * p; }
void main() {
  place = (position - sphere.xyz) / sphere.w;
  place.zx = turned(place.zx, camera.x);
  place.yz = turned(place.yz, camera.y);
  onTexture = uv;
  float depth = 4.0 - place.z;
  gl_Position = vec4(4.0 * camera.z * place.xy * vec2(camera.w, 1), -0.9 * (place.z + lift) * depth, depth);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in vec3 place;
in vec2 onTexture;
uniform sampler2D picture;
uniform vec3 color;
uniform vec2 shares;  // of the picture in the colour, and of the lamp in the light
out vec4 result;
void main() {
  vec3 normal = cross(dFdx(place), dFdy(place));
  float lamp = abs(dot(normal, normalize(vec3(-0.3, 0.6, 1)))) / max(length(normal), 1e-20);
  result = vec4(mix(color, texture(picture, onTexture).rgb, shares.x) * mix(1.0, lamp, shares.y), 1);
}`;

async function parseGlb(base64) {
  const bytes = Uint8Array.from(atob(base64), character => character.charCodeAt(0));
  const jsonLength = new DataView(bytes.buffer).getUint32(12, true);
  const gltf = JSON.parse(new TextDecoder().decode(bytes.subarray(20, 20 + jsonLength)));
  const slice = number => {
    const {byteOffset = 0, byteLength} = gltf.bufferViews[number];
    return bytes.buffer.slice(28 + jsonLength + byteOffset, 28 + jsonLength + byteOffset + byteLength);
  };
  const read = (number, Type) => number === undefined ? null : new Type(slice(gltf.accessors[number].bufferView));
  const primitives = gltf.meshes.flatMap(mesh => mesh.primitives);
  return Promise.all(primitives.map(async ({attributes, indices, material}) => {
    const {baseColorFactor = [0.1, 0.5, 1], baseColorTexture} = gltf.materials?.[material]?.pbrMetallicRoughness ?? {};
    const image = baseColorTexture && gltf.images[gltf.textures[baseColorTexture.index].source];
    return {
      bounds: gltf.accessors[attributes.POSITION],
      positions: read(attributes.POSITION, Float32Array),
      uv: read(attributes.TEXCOORD_0, Float32Array),
      faces: read(indices, Uint32Array),
      color: baseColorFactor.slice(0, 3).map(linear => linear ** (1 / 2.2)),
      picture: image && await createImageBitmap(new Blob([slice(image.bufferView)])),
    };
  }));
}

function boundingSphere(parts) {
  const low = [0, 1, 2].map(axis => Math.min(...parts.map(part => part.bounds.min[axis])));
  const high = [0, 1, 2].map(axis => Math.max(...parts.map(part => part.bounds.max[axis])));
  const radius = Math.hypot(...high.map((end, axis) => end - low[axis])) / 2;
  return [...high.map((end, axis) => (end + low[axis]) / 2), radius];
}

// Returns null if the browser has no WebGL 2.
function createViewer(pane) {
  const canvas = pane.querySelector("canvas");
  const gl = canvas.getContext("webgl2");
  if (!gl) return null;
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.enable(gl.DEPTH_TEST);
  gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
  for (const axis of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, axis, gl.CLAMP_TO_EDGE);
  const attributeBuffers = [gl.createBuffer(), gl.createBuffer()];
  gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());

  const START = {yaw: -0.4, pitch: 0.15, zoom: 1};
  let parts = [], camera = {...START}, latest;
  const uniform = (name, values) => gl[`uniform${values.length}fv`](gl.getUniformLocation(program, name), values);

  function drawElements(kind, indices, color, shares) {
    uniform("color", color);
    uniform("shares", shares);
    uniform("lift", [kind === gl.LINES ? 0.004 : 0]);
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, indices, gl.STREAM_DRAW);
    gl.drawElements(kind, indices.length, gl.UNSIGNED_INT, 0);
  }

  function drawPart(part, look) {
    [[part.positions, 3], [part.uv, 2]].forEach(([values, width], location) => {
      if (!values) return gl.disableVertexAttribArray(location);
      gl.enableVertexAttribArray(location);
      gl.bindBuffer(gl.ARRAY_BUFFER, attributeBuffers[location]);
      gl.bufferData(gl.ARRAY_BUFFER, values, gl.STREAM_DRAW);
      gl.vertexAttribPointer(location, width, gl.FLOAT, false, 0, 0);
    });
    if (look === "wireframe") {
      const corner = index => 3 * Math.floor(index / 6) + [0, 1, 1, 2, 2, 0][index % 6];
      part.edges ??= Uint32Array.from({length: 2 * part.faces.length}, (_, index) => part.faces[corner(index)]);
      drawElements(gl.TRIANGLES, part.faces, [1, 1, 1], [0, 0]);
      drawElements(gl.LINES, part.edges, [0.2, 0.25, 0.3], [0, 0]);
    } else if (look === "texture" && part.picture) {
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, part.picture);
      drawElements(gl.TRIANGLES, part.faces, part.color, [1, 0.35]);
    } else {
      drawElements(gl.TRIANGLES, part.faces, look === "shape" ? [0.85, 0.85, 0.85] : part.color, [0, 0.7]);
    }
  }

  function draw() {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    uniform("sphere", boundingSphere(parts));
    uniform("camera", [camera.yaw, camera.pitch, camera.zoom, canvas.height / canvas.width]);
    for (const part of parts) drawPart(part, pane.querySelector(":checked").value);
  }

  function move(right, down, closer) {
    camera.yaw += right;
    camera.pitch = Math.min(Math.max(camera.pitch + down, -1.57), 1.57);
    camera.zoom = Math.min(Math.max(camera.zoom * Math.exp(closer), 0.3), 10);
    draw();
  }

  const STEP = 0.15;
  const KEYS = {
    ArrowLeft: [-STEP, 0, 0], ArrowRight: [STEP, 0, 0], ArrowUp: [0, -STEP, 0], ArrowDown: [0, STEP, 0],
    "+": [0, 0, STEP], "=": [0, 0, STEP], "-": [0, 0, -STEP], Home: [0, 0, 0],
  };
  canvas.onkeydown = event => {
    if (!KEYS[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (event.key === "Home") camera = {...START};
    move(...KEYS[event.key]);
  };
  canvas.onpointerdown = event => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = event => event.buttons && move(event.movementX / 100, event.movementY / 100, 0);
  canvas.onwheel = event => {
    if (document.activeElement !== canvas) return;  // or scrolling down the page would get stuck here
    event.preventDefault();
    move(0, 0, -Math.sign(event.deltaY) * STEP);
  };
  pane.onchange = draw;
  new ResizeObserver(draw).observe(canvas);

  return {
    async show(base64) {
      latest = base64;
      parts = [];
      draw();
      const parsed = await parseGlb(base64);
      if (latest !== base64) return;
      parts = parsed;
      camera = {...START};
      draw();
    },
  };
}
