"""Recover the cameras of 12 pictures, and the texture that they show. Writes camera_and_texture.png."""

import torch
from scenery import dice, ring_of_eyes, row_of
from torch.nn import functional as F

from oneview.cameras import centred_intrinsics, look_at, transform_points
from oneview.kernels import rasterize
from oneview.meshes import sample_texture

STEPS = 300
SIZE = 96, 96
CAMERA = centred_intrinsics(170, SIZE)


def render(eyes, texture):
    """Return pictures (views, H, W, 3) on white, with gradients for the cameras' places and for the texture."""
    hit = rasterize(transform_points(mesh.vertices, look_at(eyes)), mesh.faces, CAMERA, SIZE)
    colors = sample_texture(texture, hit.interpolate(uv))
    return hit.antialias(colors.where(hit.mask[..., None], 1))


torch.manual_seed(0)
mesh, uv, true_texture = dice()
true_eyes = ring_of_eyes(12)
photos = render(true_eyes, true_texture)

# Each camera starts about 10 degrees from its place, and the texture starts grey.
eyes = (true_eyes + 0.25 * torch.randn_like(true_eyes)).requires_grad_()
texture = torch.full_like(true_texture, 0.5, requires_grad=True)
first_guess = render(eyes, texture)
optimizer = torch.optim.Adam([eyes, texture], lr=0.03)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
for _ in range(STEPS):
    views = torch.randperm(len(eyes))[:4]
    optimizer.zero_grad()
    F.mse_loss(render(eyes[views], texture), photos[views]).backward()
    optimizer.step()
    schedule.step()

print(f"Mean error of the texture: {(texture - true_texture).abs().mean():.3f}")
print(f"Mean error of the cameras' places: {(eyes - true_eyes).norm(dim=1).mean():.4f}")
row_of([first_guess[1], render(eyes, texture)[1], photos[1], texture, true_texture]).save("camera_and_texture.png")
