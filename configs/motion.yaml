# Our config for motion capture and other multichannel trajectories. Override `data` to run it on yours.
version: 1
data: {name: arrays, path: data/motion.npz, layout: time_channels}
# Velocities drop the posture and the build of the actor.
descriptor: {name: covariance, velocity: true}
