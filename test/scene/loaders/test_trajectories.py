"""Trajectory tables give the motion that they describe, or are refused."""

import numpy as np
import pytest

from lidar_sim_ros import InputError, pose_from_rpy
from lidar_sim_ros.scene.loaders.trajectories import read_trajectory

# Each gives 5 m/s along x from (10, 2, 1.7), turned by the quaternion (0, 0, 0.6, 0.8).
TABLES = {
    "an index": ("index,time,x,y,z,qx,qy,qz,qw", "{k},{k},{x},2,1.7,0,0,0.6,0.8"),
    "pandas' index": (",t,x,y,z,qx,qy,qz,qw", "7{k},{k},{x},2,1.7,0,0,0.6,0.8"),
    "velocities": ("time,vx,vy,vz,x,y,z,qx,qy,qz,qw", "{k},5,0,0,{x},2,1.7,0,0,0.6,0.8"),
    "a bare quaternion": ("time,px,py,pz,w,x,y,z", "{k},{x},2,1.7,0.8,0,0,0.6"),
    "units in titles": ("x_m,y_cm,z (mm),time_s,qx,qy,qz,qw", "{x},200,1700,{k},0,0,0.6,0.8"),
    "a row of units": ("time,x,y,z,qx,qy,qz,qw\nms,m,m,m,,,,", "{k}000,{x},2,1.7,0,0,0.6,0.8"),
    "thousands": ("t,x [mm],y,z,qx,qy,qz,qw", '{k},"{x},000.0",2,1.7,0,0,0.6,0.8'),
    "German thousands": ("t;x [mm];y;z;qx;qy;qz;qw", "{k};{x}.000,0;2;1,7;0;0;0,6;0,8"),
    "quoted decimal commas": ("t,x,y,z,qx,qy,qz,qw", '{k},{x},2,"1,7",0,0,"0,6","0,8"'),
    "TUM": ("# ground truth\n# timestamp tx ty tz qx qy qz qw", "131186816{k}.5 {x} 2 1.7 0 0 0.6 0.8"),
    "prose of eight words": ("# this is my run on the second floor", "{k} {x} 2 1.7 0 0 0.6 0.8"),
    "EuRoC": (
        "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z [], "
        "v_RS_R_x [m s^-1], b_w_RS_S_x [rad s^-1]",
        "140371552{k}000000000,{x},2,1.7,0.8,0,0,0.6,5,0",
    ),
    "a labelled comment": ("# format: timestamp tx ty tz qw qx qy qz", "{k} {x} 2 1.7 0.8 0 0 0.6"),
    "bagpy": (
        "Time,header.stamp.secs,header.stamp.nsecs,x,y,z,qx,qy,qz,qw",
        "{k}{k}.5,{k},250,{x},2,1.7,0,0,0.6,0.8",
    ),
    "rostopic": (
        "%time,field.header.stamp,"
        + ",".join(
            [f"field.pose.position.{a}" for a in "xyz"] + [f"field.pose.orientation.{a}" for a in "xyzw"]
        ),
        "1500000009000000000,150000000{k}000000000,{x},2,1.7,0,0,0.6,0.8",
    ),
}


def path_of(folder, text, name="run.csv"):
    (folder / name).write_text(text)
    return read_trajectory(folder / name)


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_read_by_its_whole_titles_and_units(name, tmp_path):
    titles, row = TABLES[name]
    path = path_of(tmp_path, "\n".join([titles, *(row.format(k=k, x=10 + 5 * k) for k in range(3))]))
    np.testing.assert_allclose(path(1.5), pose_from_rpy(17.5, 2, 1.7, yaw=2 * np.arctan(0.75)), atol=1e-5)


@pytest.mark.parametrize(
    ("titles", "first", "cause"),
    [
        ("time,x,y,z,q0,q1,q2,q3", "0,0,0,0,0,0,0,1", "no qx, qy, qz and qw .*q0"),
        ("# time x y z q0 q1 q2 q3", "0,0,0,0,0,0,0,1", "no qx"),
        ("a,b,c,d,e,f,g,h", "0,0,0,0,0,0,0,1", "no time among its columns a, b"),
        ("time,x,y,z,qx,qy,qz,qw", ",".join(["#N/A"] * 8), "line 2 has '#n/a' in column 'time'"),
        ("time,x,y,z,qx,qy,qz,qw", "#N/A", "malformed"),
        ("time,x,y,z,qx,qy,qz,qw", "0,,,,,,,", "malformed"),
        ("", ",".join(["#N/A"] * 8), "malformed"),
        ("time,x,y,z,qx,qy,qz,qw", "0,1,010.5,0,0,0,0,0,1", "line 2 has 9 cells"),
        ("time,x,y,z,qx,qy,qz,qw", '0,"1,010",0,0,0,0,0,1', "ambiguous"),
        ("time [min],x,y,z,qx,qy,qz,qw", "0,0,0,0,0,0,0,1", "'time' is in 'min'"),
        ("time,x,y,z,qx,qy,qz,qw\ns,deg,deg,m", "0,0,0,0,0,0,0,1", "'x' is in 'deg'"),
        ("time,x,y,z,qx,qy,qz,qw,stamp", "0,0,0,0,0,0,0,1", "'time' and 'stamp' are ambiguous"),
        ("", "1,9,0,0,0,0,0,1", "one time and two places"),
    ],
)
def test_what_is_not_understood_is_refused(titles, first, cause, tmp_path):
    with pytest.raises(InputError, match=f"run.csv.*{cause}"):
        path_of(tmp_path, f"{titles}\n{first}\n1,5,0,0,0,0,0,1\n2,10,0,0,0,0,0,1")


def test_whole_seconds_and_nanoseconds_add_up_and_a_repeated_stamp_is_dropped(tmp_path):
    rows = [(7, 0, 0), (7, 500_000_000, 1), (7, 500_000_000, 1.0001), (8, 0, 2)]
    text = "sec,nanosec,x,y,z,qx,qy,qz,qw\n" + "\n".join(f"{s},{n},{x},0,0,0,0,0,1" for s, n, x in rows)
    assert path_of(tmp_path, text)([0.25, 0.75])[:, 0, 3] == pytest.approx([0.5, 1.5])


@pytest.mark.parametrize("frame", ["camera", "lidar"])
def test_kitti_poses_drive_level_in_either_frame(frame, tmp_path):
    angles = np.arange(20) * 0.05
    truth = np.array([pose_from_rpy(20 * np.sin(a), 20 - 20 * np.cos(a), yaw=a) for a in angles])
    axes = np.eye(4)
    axes[:3, :3] = [[0, -1, 0], [0, 0, -1], [1, 0, 0]] if frame == "camera" else np.eye(3)
    np.savetxt(tmp_path / "00.txt", (axes @ truth @ axes.T)[:, :3].reshape(-1, 12))
    np.testing.assert_allclose(read_trajectory(tmp_path / "00.txt")(0.7), truth[7], atol=1e-9)
    np.savetxt(tmp_path / "times.txt", np.arange(20) * 0.5)
    np.testing.assert_allclose(read_trajectory(tmp_path / "00.txt")(3.5), truth[7], atol=1e-9)
