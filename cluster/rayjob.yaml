# One job on a cluster of its own, for KubeRay 1.6 or later. Fill in each REPLACE_ME, then:
#   kubectl apply -f cluster/rayjob.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: ddray-eval
spec:
  entrypoint: >-
    python -m ddray.jobs.full_eval s3://REPLACE_ME/clips --out s3://REPLACE_ME/ddray/runs/first
    --config /opt/ddray/jobs/gpu.yaml
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: "2.61.0"  # As in the image.
    authOptions:
      mode: token  # KubeRay makes the token, and keeps it in a Secret.
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 300
    headGroupSpec:
      serviceType: ClusterIP
      enableIngress: false
      rayStartParams:
        num-cpus: "2"  # The other two are left to Ray and the job's driver.
      template:
        spec:
          serviceAccountName: REPLACE_ME  # With access to the bucket.
          nodeSelector: &with-bf16  # Such as m7a.2xlarge on AWS. The head's CPU decides the precision for every worker.
            node.kubernetes.io/instance-type: REPLACE_ME
          containers:
            - name: head
              image: REPLACE_ME/ddray:cpu
              env: &environment
                - {name: DDRAY_HOME, value: "s3://REPLACE_ME/ddray"}
              securityContext: &unprivileged
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: REPLACE_ME
            nodeSelector: *with-bf16
            containers:
              - name: worker
                image: REPLACE_ME/ddray:cpu
                env: *environment
                securityContext: *unprivileged
                resources:
                  limits: {cpu: "7", memory: 28Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams:
          num-cpus: "0"  # Its CPU may have no bf16, so the other pods decode for it.
        template:
          spec:
            serviceAccountName: REPLACE_ME
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: REPLACE_ME/ddray:gpu
                env: *environment
                securityContext: *unprivileged
                resources:
                  limits: {cpu: "3", memory: 12Gi, nvidia.com/gpu: "1"}
