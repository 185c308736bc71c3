# Gives the controller an IAM role through IRSA. Copy this folder and put your role in.
# EKS Pod Identity needs no overlay: associate the role with nodeadm-system/nodeadm-controller.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
patches:
  - patch: |
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: nodeadm-controller
        namespace: nodeadm-system
        annotations:
          eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/nodeadm-controller
