package etcd

import (
	"context"
	"errors"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

// login keeps a token for a user of etcd. The client's own login sends its expired token along
// when it asks for a new one, which etcd 3.4 refuses, and it asks again for each heartbeat.
type login struct {
	name, password string
	token          atomic.Pointer[string]
}

type withoutToken struct{}

// GetRequestMetadata implements gRPC's PerRPCCredentials.
func (l *login) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	if token := l.token.Load(); token != nil && ctx.Value(withoutToken{}) == nil {
		return map[string]string{rpctypes.TokenFieldNameGRPC: *token}, nil
	}
	return nil, nil
}

// RequireTransportSecurity implements gRPC's PerRPCCredentials.
func (*login) RequireTransportSecurity() bool { return false }

// renew logs in when etcd asks for that, and repeats the call that it has refused.
func (l *login) renew(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	hadToken := l.token.Load() != nil
	err := invoke(ctx, method, request, reply, conn, opts...)
	if err == nil || l.name == "" || ctx.Value(withoutToken{}) != nil || !wantsLogin(rpctypes.Error(err), hadToken) {
		return err
	}
	granted, err := pb.NewAuthClient(conn).Authenticate(context.WithValue(ctx, withoutToken{}, true), &pb.AuthenticateRequest{Name: l.name, Password: l.password})
	if err != nil {
		return err
	}
	l.token.Store(&granted.Token)
	return invoke(ctx, method, request, reply, conn, opts...)
}

func wantsLogin(err error, hadToken bool) bool {
	return errors.Is(err, rpctypes.ErrUserEmpty) || errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) ||
		errors.Is(err, rpctypes.ErrPermissionDenied) && !hadToken // it took the name in our certificate
}
